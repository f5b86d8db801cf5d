# Every parameter, at its default. docs/settings.md describes them.
/**:
  ros__parameters:
    method: balanced
    model: yolov5s.pt
    device: auto
    min_score: 0.25
    classes: auto
    calibration: auto
    mask: ""
    blind_check: true
    focus_x: 0.5
    focus_y: 0.5
    views: ""
    confusable: car+truck+bus,bicycle+motorcycle
    size: 0
    runtime: auto
    precision: auto
    ranges: ""
    cameras: ""
    masks: ""
    transport: auto
    lens: auto
    autostart: true
    marker_distance: 2.0
