<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 3 settings for rm_learning's nodes, unless the user has a profile of their own. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="rm_learning" is_default_profile="true">
    <rtps>
      <!-- Be reached by UDP alone: a killed process can leave a lock in shared memory held. -->
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
      <listenSocketBufferSize>4194304</listenSocketBufferSize>
      <!-- Announce from another thread. Otherwise a node announces itself before it listens,
           may miss the one reply, and then waits 3 s for the robot's next announcement. -->
      <builtin><flow_controller_name>discovery</flow_controller_name></builtin>
      <flow_controller_descriptor_list>
        <flow_controller_descriptor><name>discovery</name></flow_controller_descriptor>
      </flow_controller_descriptor_list>
      <!-- Looking up peers' types can crash a node at its start. -->
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.type_propagation</name><value>disabled</value></property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
  <data_writer profile_name="rm_learning_writer" is_default_profile="true">
    <!-- Find a lost message, and learn that the last has arrived, in 0.1 s and not in 3 s. -->
    <times>
      <heartbeat_period><sec>0</sec><nanosec>100000000</nanosec></heartbeat_period>
    </times>
  </data_writer>
</profiles>
