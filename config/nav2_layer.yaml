# Puts the tracks' 95% footprints into Nav2's local costmap. Merge it into your own parameters.
# It must be a layer of its own: the ring on `clearing` wipes the whole layer before each marking, so a track that has
# moved or ended leaves nothing behind. That holds for a window of up to 30 m at 5 cm.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, track_layer, inflation_layer]  # your own, with this one before inflation
      track_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1  # the maximum, so that it clears nothing that another layer marks
        # Heights are in odom, which a slope changes. The points never lie above an object.
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: footprints clearing
        footprints:
          topic: /uq_tta_tracker/footprints
          data_type: PointCloud2
          sensor_frame: base_link  # ranges count from here, and not from the origin of odom
          marking: true
          clearing: false
          observation_persistence: 0.0  # only the newest
          expected_update_rate: 1.5  # seconds; a silent or blind detector makes the costmap stale
          obstacle_max_range: 25.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
        clearing:
          topic: /uq_tta_tracker/clearing
          data_type: PointCloud2
          sensor_frame: base_link
          marking: false
          clearing: true
          raytrace_max_range: 30.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
