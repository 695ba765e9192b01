package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsTest {
  @ParameterizedTest
  @ValueSource(strings = {
    "yarn.resourcemanager.placement-constraints.handler=placement-processor",
    "yarn.resourcemanager.opportunistic-container-allocation.enabled=true",
    "yarn.nodemanager.distributed-scheduling.enabled=true",
    "yarn.resourcemanager.reservation-system.enable=TRUE",
    "yarn.scheduler.app-placement-allocator.class=my.Own",
    "yarn.scheduler.capacity.multi-node-placement-enabled=true",
    "yarn.scheduler.capacity.lazy-preemption-enabled=true",
    "yarn.scheduler.capacity.ordering-policy.priority-utilization.underutilized-preemption.allow-move-reservation=true",
    "yarn.scheduler.capacity.resource-calculator=my.Own",
    "yarn.scheduler.capacity.root.a.ordering-policy=my.Own",
    "yarn.scheduler.capacity.root.auto-queue-creation-v2.template.ordering-policy=my.Own",
    "yarn.scheduler.capacity.node-choice=best",
    "yarn.scheduler.capacity.victim-choice=fit",
    "yarn.scheduler.heddle.booking=fast",
    "yarn.scheduler.heddle.workers=65",
    "yarn.scheduler.heddle.workers=-1",
    "yarn.scheduler.heddle.worker=1"
  })
  void isRefusedByName(String setting) throws IOException {
    CapacitySchedulerConfiguration conf = new CapacitySchedulerConfiguration(new YarnConfiguration(), false);
    Settings.check(conf);
    TestCluster.parse(setting).forEach(conf::set);
    String message = assertThrows(IOException.class, () -> Settings.check(conf)).getMessage();
    assertTrue(message.contains(setting.split("=")[0] + " is "), message);
  }
}
