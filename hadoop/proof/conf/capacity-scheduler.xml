<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property name="yarn.scheduler.capacity.maximum-am-resource-percent" value="0.2"/>
  <property name="yarn.scheduler.capacity.root.queues" value="production,research,adhoc"/>

  <!-- Production has most of the cluster, and may borrow the rest. -->
  <property name="yarn.scheduler.capacity.root.production.capacity" value="60"/>
  <property name="yarn.scheduler.capacity.root.production.queues" value="etl,reports"/>
  <property name="yarn.scheduler.capacity.root.production.etl.capacity" value="65"/>
  <property name="yarn.scheduler.capacity.root.production.etl.user-limit-factor" value="2"/>
  <property name="yarn.scheduler.capacity.root.production.reports.capacity" value="35"/>
  <property name="yarn.scheduler.capacity.root.production.reports.user-limit-factor" value="2"/>
  <property name="yarn.scheduler.capacity.root.production.reports.ordering-policy" value="fair"/>

  <!-- Research never takes more than half, and shares that among its users. -->
  <property name="yarn.scheduler.capacity.root.research.capacity" value="25"/>
  <property name="yarn.scheduler.capacity.root.research.maximum-capacity" value="50"/>
  <property name="yarn.scheduler.capacity.root.research.minimum-user-limit-percent" value="25"/>
  <property name="yarn.scheduler.capacity.root.research.user-limit-factor" value="2"/>

  <!-- No user of adhoc gets more than its guarantee. -->
  <property name="yarn.scheduler.capacity.root.adhoc.capacity" value="15"/>
  <property name="yarn.scheduler.capacity.root.adhoc.maximum-capacity" value="40"/>
</configuration>
