package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class QueuesTest {
  private static final String HALVES = "root.queues=a,b root.a.capacity=50 root.b.capacity=50 user-limit-factor=2"
      + " maximum-am-resource-percent=1";

  @Test
  void refreshedQueuesTakeEffectAndARefusedRefreshChangesNothing() throws Exception {
    try (TestCluster cluster = new TestCluster(2, HALVES + " root.a.maximum-capacity=50")) {
      Master master = cluster.master("a").ask(8, 1024).untilHolding(4);

      String lazy = HALVES + " lazy-preemption-enabled=true";
      String message = assertThrows(YarnException.class, () -> cluster.refreshQueues(lazy)).getMessage();
      assertTrue(message.contains("yarn.scheduler.capacity.lazy-preemption-enabled"), message);
      assertThrows(YarnException.class, () -> cluster.refreshQueues(HALVES + " root.a.capacity=60"));
      cluster.settle();
      assertEquals(4096, cluster.usedMb("a"));

      String thirds = HALVES + " root.queues=a,b,c root.b.capacity=25 root.c.capacity=25 root.a.maximum-capacity=75";
      cluster.refreshQueues(thirds);
      master.untilHolding(6);
      cluster.master("c").ask(8, 1024).untilHolding(2);

      cluster.refreshQueues(thirds + " root.b.state=STOPPED");
      cluster.refreshQueues(thirds + " root.b.state=STOPPED root.queues=a,c root.c.capacity=50");
      assertNull(cluster.scheduler().getQueue("b"));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"grouped", "checked"})
  void preemptionGivesAQueueItsGuaranteeBack(String booking) throws Exception {
    String monitor = """
        yarn.resourcemanager.scheduler.monitor.enable=true
        yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval=200
        yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=500
        yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round=1
        yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor=1
        """;
    try (TestCluster cluster = new TestCluster(2, HALVES, monitor, Settings.BOOKING + "=" + booking)) {
      Master greedy = cluster.master("a").ask(12, 1024).untilHolding(8).launch(cluster);
      Master late = cluster.master("b").ask(4, 1024);
      greedy.until("four are taken", () -> greedy.ended.size() >= 4);
      late.untilHolding(4);
      for (ContainerStatus status : greedy.ended) {
        assertEquals(ContainerExitStatus.PREEMPTED, status.getExitStatus());
      }
      assertFalse(greedy.warned.isEmpty());
      assertEquals(List.of(4096L, 4096L), List.of(cluster.usedMb("a"), cluster.usedMb("b")));
    }
  }

  @Test
  void queuesThatHadoopCreatesShareByWeight() throws Exception {
    String queues = "root.queues=teams root.teams.capacity=1w root.teams.auto-queue-creation-v2.enabled=true";
    try (TestCluster cluster = new TestCluster(2, queues)) {
      Master first = cluster.master("root.teams.one").ask(14, 1024).untilHolding(8);
      Master second = cluster.master("root.teams." + "long".repeat(100)).ask(8, 1024);
      first.release(first.containers.subList(0, 6));
      second.untilHolding(4);
      first.untilHolding(4);
    }
  }

  @Test
  void leavesOfAManagedParentGetTheirTemplate() throws Exception {
    String queues = TestCluster.ONE_QUEUE + """
         root.queues=users root.users.capacity=100 root.users.auto-create-child-queue.enabled=true
        root.users.leaf-queue-template.capacity=25 root.users.leaf-queue-template.maximum-capacity=50
        root.users.leaf-queue-template.user-limit-factor=9 queue-mappings=u:%user:users.%user
        """;
    try (TestCluster cluster = new TestCluster(2, queues)) {
      cluster.master("default").ask(8, 1024).untilHolding(4);
      cluster.settle();
      assertEquals(4096, cluster.usedMb("users"));
    }
  }
}
