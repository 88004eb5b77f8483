<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS: be reached by UDP on loopback, and never through shared memory. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="udp_only" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList>
        <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
