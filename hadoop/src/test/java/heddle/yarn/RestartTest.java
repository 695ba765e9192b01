package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.junit.jupiter.api.Test;

class RestartTest {
  @Test
  void runningWorkIsKeptAndCountedBeforeMoreIsPlaced() throws Exception {
    String site = "yarn.resourcemanager.recovery.enabled=true"
        + " yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms=3000"
        + " yarn.resourcemanager.store.class=" + FileSystemRMStateStore.class.getName();
    try (TestCluster cluster = new TestCluster(2, TestCluster.ONE_QUEUE, site)) {
      Master master = cluster.master("default").ask(5, 1024).untilHolding(5).launch(cluster);
      List<Container> kept = List.copyOf(master.containers);
      cluster.settle();

      cluster.mini.stopResourceManager(0);
      QueueMetrics.clearQueueMetrics();
      cluster.mini.restartResourceManager(0);
      assertThrows(ApplicationMasterNotRegisteredException.class, () -> master.call(request -> {}));
      master.register();
      master.ask(6, 1024).untilHolding(8);
      cluster.settle();
      assertEquals(3, cluster.bridge().counters().booked());
      assertEquals(List.of(), master.ended);
      for (Container container : kept) {
        assertEquals(RMContainerState.RUNNING, cluster.scheduler().getRMContainer(container.getId()).getState());
      }

      master.release(kept.subList(0, 2)).until("their room is used again", () -> master.ended.size() == 2);
      master.untilHolding(8);
    }
  }
}
