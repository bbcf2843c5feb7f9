name: napari-affine-match
display_name: Affine Match
categories: [Image Processing, Transformations, Measurement]
contributions:
  commands:
    - id: napari-affine-match.match
      title: Match template
      python_name: napari_affine_match.gui.widgets.match_widget:MatchWidget
    - id: napari-affine-match.inspect
      title: Inspect match
      python_name: napari_affine_match.gui.widgets.inspect_widget:InspectWidget
    - id: napari-affine-match.track
      title: Track template
      python_name: napari_affine_match.gui.widgets.track_widget:TrackWidget
    - id: napari-affine-match.learn
      title: Learn template
      python_name: napari_affine_match.gui.widgets.learn_widget:LearnWidget
    - id: napari-affine-match.sample_tissue
      title: Open a tissue section and a field of view to find in it
      python_name: napari_affine_match.gui.samples:tissue
    - id: napari-affine-match.sample_two_modalities
      title: Open a stained section and a fluorescent field of it
      python_name: napari_affine_match.gui.samples:two_modalities
    - id: napari-affine-match.sample_coins
      title: Open coins and a crop of one
      python_name: napari_affine_match.gui.samples:coins
    - id: napari-affine-match.sample_face
      title: Open a face, turned, stretched and rippled
      python_name: napari_affine_match.gui.samples:face
    - id: napari-affine-match.sample_time_lapse
      title: Open a time-lapse of a drifting, turning specimen
      python_name: napari_affine_match.gui.samples:time_lapse
    - id: napari-affine-match.read_results
      title: Open saved matches
      python_name: napari_affine_match.gui.reader:get_reader
  readers:
    - command: napari-affine-match.read_results
      filename_patterns: ["*.json"]
      accepts_directories: false
  widgets:
    - command: napari-affine-match.match
      display_name: Match template
      tabify: true
    - command: napari-affine-match.inspect
      display_name: Inspect match
      default_dock_area: bottom
      tabify: true
    - command: napari-affine-match.track
      display_name: Track template
      tabify: true
    - command: napari-affine-match.learn
      display_name: Learn template
      tabify: true
  sample_data:
    - command: napari-affine-match.sample_tissue
      key: tissue
      display_name: Tissue (find a field of view)
    - command: napari-affine-match.sample_two_modalities
      key: two_modalities
      display_name: Two modalities (find by structure)
    - command: napari-affine-match.sample_coins
      key: coins
      display_name: Coins (find all)
    - command: napari-affine-match.sample_face
      key: face
      display_name: Face (wave deformation)
    - command: napari-affine-match.sample_time_lapse
      key: time_lapse
      display_name: Time-lapse (track)
  menus:
    napari/layers/register:
      - command: napari-affine-match.match
      - command: napari-affine-match.inspect
      - command: napari-affine-match.learn
    napari/layers/track:
      - command: napari-affine-match.track
