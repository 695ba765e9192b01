package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AppsTest {
  private static final String TWO_QUEUES = "root.queues=a,b root.a.capacity=25 root.b.capacity=75"
      + " maximum-am-resource-percent=1";

  @ParameterizedTest
  @ValueSource(strings = {"grouped", "checked"})
  void aKilledAppMakesRoomForTheNext(String booking) throws Exception {
    try (TestCluster cluster = new TestCluster(2, TestCluster.ONE_QUEUE, Settings.BOOKING + "=" + booking)) {
      Master first = cluster.master("default").ask(2, 3072).untilHolding(2).launch(cluster);
      Master second = cluster.master("default").ask(2, 2048);
      cluster.settle();
      assertEquals(List.of(), second.call(request -> {}).containers);
      assertEquals(1, cluster.scheduler().getRootQueueMetrics().getReservedContainers());

      cluster.client.killApplication(first.app);
      second.untilHolding(2);
      assertEquals(0, cluster.scheduler().getRootQueueMetrics().getReservedContainers());
      assertEquals(4096, cluster.usedMb("root"));
    }
  }

  @Test
  void mastersWaitForHadoopsLimitOnThem() throws Exception {
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE + " maximum-am-resource-percent=0.25")) {
      ApplicationId first = cluster.submit("default", "sleep 300", app -> {});
      ApplicationId second = cluster.submit("default", "sleep 300", app -> {});
      awaitMaster(cluster, first, 1);
      TestCluster.await("the second asks", () -> cluster.scheduler().getRootQueueMetrics().getPendingContainers() == 1);
      cluster.settle();
      assertEquals(1024, cluster.usedMb("root"));

      cluster.client.killApplication(first);
      awaitMaster(cluster, second, 1);
    }
  }

  @Test
  void aMasterThatFailsIsTriedOnAnotherNodeAndKeepsItsContainers() throws Exception {
    String site = "yarn.scheduler.include-port-in-node-name=true"
        + " yarn.resourcemanager.am-scheduling.node-blacklisting-enabled=true"
        + " yarn.resourcemanager.am-scheduling.node-blacklisting-disable-threshold=0.9";
    // Packing would choose the same node again.
    try (TestCluster cluster = new TestCluster(2, TestCluster.ONE_QUEUE + " node-choice=pack", site)) {
      Path signal = cluster.folder.resolve("fail");
      String command = "until rm " + signal + "; do sleep 0.1; done; exit 1";
      ApplicationId app = cluster.submit("default", command, own -> {
        own.setMaxAppAttempts(2);
        own.setKeepContainersAcrossApplicationAttempts(true);
      });
      cluster.register(app).ask(1, 1024).untilHolding(1).launch(cluster);
      Files.createFile(signal);
      assertNotEquals(awaitMaster(cluster, app, 1), awaitMaster(cluster, app, 2));
      assertEquals(2048, cluster.usedMb("root"));
    }
  }

  private static NodeId awaitMaster(TestCluster cluster, ApplicationId app, int attempt) {
    RMApp rmApp = cluster.context().getRMApps().get(app);
    ApplicationAttemptId id = ApplicationAttemptId.newInstance(app, attempt);
    TestCluster.await("it has its master",
        () -> rmApp.getRMAppAttempt(id) != null && rmApp.getRMAppAttempt(id).getMasterContainer() != null);
    return rmApp.getRMAppAttempt(id).getMasterContainer().getNodeId();
  }

  @Test
  void aMovedAppGetsTheLimitsOfItsNewQueue() throws Exception {
    try (TestCluster cluster = new TestCluster(2, TWO_QUEUES + " root.a.maximum-capacity=25")) {
      Master master = cluster.master("a").ask(5, 1024).untilHolding(2);
      cluster.client.moveApplicationAcrossQueues(master.app, "b");
      master.untilHolding(5);
      assertEquals(List.of(0L, 5120L), List.of(cluster.usedMb("a"), cluster.usedMb("b")));
    }
  }

  @Test
  void aRaisedPriorityGoesFirst() throws Exception {
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE, "yarn.cluster.max-application-priority=9")) {
      Master older = cluster.master("default").ask(8, 1024).untilHolding(4);
      Master younger = cluster.master("default").ask(2, 1024);
      cluster.client.updateApplicationPriority(younger.app, Priority.newInstance(5));
      older.release(older.containers.subList(0, 2));
      younger.untilHolding(2);
      older.untilHolding(2);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"grouped", "checked"})
  void aContainerGrowsOnItsOwnNodeAndShrinks(String booking) throws Exception {
    String queues = TestCluster.ONE_QUEUE + " resource-calculator=" + DominantResourceCalculator.class.getName();
    try (TestCluster cluster = new TestCluster(2, queues, Settings.BOOKING + "=" + booking)) {
      Master master = cluster.master("default").ask(2, 1024).untilHolding(2).launch(cluster);
      assertEquals(2, master.nodesUsed().size());
      for (Container container : List.copyOf(master.containers)) {
        resize(master, container.getId(), 0, ContainerUpdateType.INCREASE_RESOURCE, Resource.newInstance(1024, 3));
        resize(master, container.getId(), 1, ContainerUpdateType.INCREASE_RESOURCE, Resource.newInstance(4096, 3));
      }
      Master other = cluster.master("default").ask(1, 2048);
      cluster.settle();
      assertEquals(8192, cluster.usedMb("root"));

      Container first = master.containers.get(0);
      resize(master, first.getId(), 2, ContainerUpdateType.DECREASE_RESOURCE, Resource.newInstance(2048, 1));
      assertEquals(Set.of(first.getNodeId()), other.untilHolding(1).nodesUsed());
    }
  }

  private static void resize(Master master, ContainerId container, int version, ContainerUpdateType type, Resource size)
      throws IOException, YarnException {
    master.resized.clear();
    UpdateContainerRequest update = UpdateContainerRequest.newInstance(version, container, type, size, null);
    master.call(request -> request.setUpdateRequests(List.of(update)));
    master.until("it is resized", () -> !master.resized.isEmpty());
    assertEquals(size, master.resized.get(0).getContainer().getResource());
  }
}
