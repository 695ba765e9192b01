<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- A tenth of Hadoop's defaults, like every time in the workload. -->
  <property name="yarn.resourcemanager.nodemanagers.heartbeat-interval-ms" value="100"/>
  <property name="yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval" value="300"/>
  <property name="yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill" value="1500"/>

  <!-- The users are made up, so the operating system is not asked for their groups. -->
  <property name="hadoop.security.group.mapping" value="org.apache.hadoop.security.NullGroupsMapping"/>
</configuration>
