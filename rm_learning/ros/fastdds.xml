<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS settings for rm_learning's nodes, unless the user has a profile of their own. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="rm_learning" is_default_profile="true">
    <rtps>
      <!-- Be reached by UDP alone: a killed process can leave a lock in shared memory held. -->
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
      <listenSocketBufferSize>4194304</listenSocketBufferSize>
      <!-- Looking up peers' types can crash a node at its start, and hang it at its end. -->
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.type_propagation</name><value>disabled</value></property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>
