package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.hadoop.net.NetworkTopology;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.NodeLabel;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceBlacklistRequest;
import org.apache.hadoop.yarn.api.records.ResourceOption;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.protocolrecords.AddToClusterNodeLabelsRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.RemoveFromClusterNodeLabelsRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.ReplaceLabelsOnNodeRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.UpdateNodeResourceRequest;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NodesTest {
  private static final String LABELLED = TestCluster.ONE_QUEUE + " root.accessible-node-labels.gpu.capacity=100"
      + " root.default.accessible-node-labels=gpu root.default.accessible-node-labels.gpu.capacity=100";
  private static final String LABELS_ON = "yarn.node-labels.enabled=true";

  @Test
  void aSilentNodeGetsNothingAndThenIsLostWithItsContainers() throws Exception {
    String site = "yarn.nm.liveness-monitor.expiry-interval-ms=6000 yarn.scheduler.skip.node.multiplier=15";
    try (TestCluster cluster = new TestCluster(2, TestCluster.ONE_QUEUE, site)) {
      Master master = cluster.master("default").ask(2, 1024).untilHolding(2).launch(cluster);
      assertEquals(2, master.nodesUsed().size());
      NodeManager lost = cluster.mini.getNodeManager(0);
      // A decommissioned node does not say goodbye.
      lost.getNMContext().setDecommissioned(true);
      lost.getNMContext().getNodeStatusUpdater().stop();
      TestCluster.await("it is passed over", () -> CapacityScheduler.shouldSkipNodeSchedule(
          cluster.scheduler().getNode(cluster.node(0)), cluster.scheduler(), false));
      long turns = cluster.bridge().counters().turns.sum();
      TestCluster.await("that is noticed", () -> cluster.bridge().counters().turns.sum() > turns + 1);

      master.ask(3, 1024).until("the node is lost", () -> !master.ended.isEmpty()).untilHolding(4);
      assertEquals(ContainerExitStatus.ABORTED, master.ended.get(0).getExitStatus());
      assertEquals(1, master.ended.size());
      assertEquals(Set.of(cluster.node(1)), master.nodesUsed());
    }
  }

  @Test
  void aResizedNodeHoldsMoreOrLess() throws Exception {
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE)) {
      Master master = cluster.master("default").ask(9, 1024).untilHolding(4);
      resize(cluster, 6144);
      master.untilHolding(6);
      resize(cluster, 3072);
      master.release(master.containers.subList(0, 4)).until("four have ended", () -> master.ended.size() == 4);
      cluster.settle();
      master.untilHolding(3);
    }
  }

  private static void resize(TestCluster cluster, int megabytes) throws IOException, YarnException {
    ResourceOption size = ResourceOption.newInstance(Resource.newInstance(megabytes, 8), -1);
    cluster.admin().updateNodeResource(UpdateNodeResourceRequest.newInstance(Map.of(cluster.node(0), size)));
    TestCluster.await("it is resized", () -> cluster.scheduler().getClusterResource().getMemorySize() == megabytes);
  }

  @Test
  void asksKeepToTheirNodesAndOffTheirBlacklists() throws Exception {
    String site = "yarn.scheduler.include-port-in-node-name=true";
    try (TestCluster cluster = new TestCluster(3, TestCluster.ONE_QUEUE, site)) {
      Master local = cluster.master("default").ask(only(cluster.node(2).toString(), 3)).untilHolding(3);
      assertEquals(Set.of(cluster.node(2)), local.nodesUsed());
      assertEquals(3, cluster.scheduler().getRootQueueMetrics().getAggregateNodeLocalContainersAllocated());

      Master choosy = cluster.master("default");
      List<String> barred = List.of(cluster.node(0).toString(), cluster.node(2).toString());
      choosy.call(request -> request.setResourceBlacklistRequest(ResourceBlacklistRequest.newInstance(barred, null)));
      choosy.ask(5, 1024).untilHolding(4);
      cluster.settle();
      assertEquals(Set.of(cluster.node(1)), choosy.call(request -> {}).nodesUsed());
      choosy.call(request -> request.setResourceBlacklistRequest(ResourceBlacklistRequest.newInstance(null, barred)));
      choosy.untilHolding(5);
    }
  }

  @Test
  void aHostStandsForEachOfItsNodeManagers() throws Exception {
    try (TestCluster cluster = new TestCluster(2, TestCluster.ONE_QUEUE)) {
      cluster.master("default").ask(only(cluster.node(0).getHost(), 8)).untilHolding(8);
    }
  }

  private static ResourceRequest[] only(String node, int count) {
    return Stream.of(node, NetworkTopology.DEFAULT_RACK, ResourceRequest.ANY)
        .map(place -> ResourceRequest.newInstance(
            Priority.newInstance(0), place, Resource.newInstance(1024, 1), count, place.equals(node)))
        .toArray(ResourceRequest[]::new);
  }

  @Test
  void anExclusiveLabelServesOnlyItsOwnAsks() throws Exception {
    try (TestCluster cluster = new TestCluster(2, LABELLED, LABELS_ON)) {
      addLabel(cluster, true);
      Master plain = cluster.master("default").ask(6, 1024).untilHolding(4);
      Master labelled = cluster.master("default");
      ResourceRequest row = labelled.row(2, 1024);
      row.setNodeLabelExpression("gpu");
      labelled.ask(row).untilHolding(2);
      cluster.settle();
      assertEquals(Set.of(cluster.node(0)), labelled.nodesUsed());
      assertEquals(Set.of(cluster.node(1)), plain.call(request -> {}).nodesUsed());

      label(cluster, Set.of());
      assertEquals(2, plain.untilHolding(6).nodesUsed().size());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"grouped", "checked"})
  void aSharedLabelLendsToTasksAndNotToMasters(String booking) throws Exception {
    try (TestCluster cluster = new TestCluster(2, LABELLED, LABELS_ON, Settings.BOOKING + "=" + booking)) {
      addLabel(cluster, false);
      cluster.master("default").ask(6, 1024).untilHolding(6);
      cluster.submit("default", "sleep 300", app -> {});
      TestCluster.await("its master waits", () -> cluster.scheduler().getRootQueueMetrics().getPendingMB() == 1024);
      cluster.settle();
      assertEquals(6144, cluster.usedMb("root"));
      AbstractLeafQueue leaf = (AbstractLeafQueue) cluster.scheduler().getQueue("default");
      assertEquals(2, leaf.getIgnoreExclusivityRMContainers().get("gpu").size());
    }
  }

  @Test
  void aLabelThatComesBackSharedGetsANewEngine() throws Exception {
    try (TestCluster cluster = new TestCluster(2, LABELLED, LABELS_ON)) {
      addLabel(cluster, true);
      Master master = cluster.master("default").ask(1, 3072).ask(1, 2048).untilHolding(1);
      cluster.settle();
      cluster.refreshQueues(TestCluster.ONE_QUEUE + " root.default.accessible-node-labels=other");
      cluster.context().getNodeLabelManager().addToCluserNodeLabels(List.of(NodeLabel.newInstance("other")));
      label(cluster, Set.of("other"));
      cluster.admin().removeFromClusterNodeLabels(RemoveFromClusterNodeLabelsRequest.newInstance(Set.of("gpu")));
      addLabel(cluster, false);
      master.untilHolding(2);
      cluster.rebuilds = 1;
    }
  }

  private static void addLabel(TestCluster cluster, boolean isExclusive) throws IOException, YarnException {
    List<NodeLabel> labels = List.of(NodeLabel.newInstance("gpu", isExclusive));
    cluster.admin().addToClusterNodeLabels(AddToClusterNodeLabelsRequest.newInstance(labels));
    label(cluster, Set.of("gpu"));
  }

  private static void label(TestCluster cluster, Set<String> labels) throws IOException, YarnException {
    cluster.admin().replaceLabelsOnNode(ReplaceLabelsOnNodeRequest.newInstance(Map.of(cluster.node(0), labels)));
    TestCluster.await("it is labelled", () -> cluster.scheduler().getNode(cluster.node(0)).getLabels().equals(labels));
  }
}
