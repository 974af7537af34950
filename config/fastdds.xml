<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS sends through 512 KiB of shared memory by default, which loses most large best-effort images.
  This adds 128 MiB. It is the sender that needs it, so start the camera driver with
      export FASTRTPS_DEFAULT_PROFILES_FILE=$(ros2 pkg prefix tracker_ros)/share/tracker_ros/config/fastdds.xml
  The built-in transports stay as they are, so other hosts are reached as before.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
