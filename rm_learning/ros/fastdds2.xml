<?xml version="1.0" encoding="UTF-8"?>
<!-- The settings of fastdds3.xml, as Fast DDS 2 spells them. It looks up no types. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="rm_learning" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <listenSocketBufferSize>4194304</listenSocketBufferSize>
    </rtps>
  </participant>
  <data_writer profile_name="rm_learning_writer" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod></times>
  </data_writer>
</profiles>
