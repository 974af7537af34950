# The parameters that are most often changed, at their defaults. Copy this file and pass it as params_file:=.
# docs/node.md, docs/following.md and docs/mavlink.md list the rest. A misspelt name is an error.
/**/tracker_node:
  ros__parameters:
    tracker: auto
    device: auto
    click_mode: corners # or point
    horizontal_fov_deg: 0.0 # gives bearings without camera_info; 0 is unknown
    target_height_m: 0.0 # gives a position without a depth image; 0 is unknown
    max_age_s: 0.25 # a later result is withheld

/**/follow:
  ros__parameters:
    gain_per_s: 4.0
    max_rate_deg_s: 60.0
    delay_s: 0.05 # from exposure to stamp, plus from command to motion

/**/mavlink:
  ros__parameters:
    system_id: 1 # the vehicle's
    component_id: 100
    video_delay_s: 0.0 # how late the ground station shows the video
