package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.apache.hadoop.metrics2.MetricsRecord;
import org.apache.hadoop.metrics2.impl.MetricsCollectorImpl;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.junit.jupiter.api.Test;

/** What an operator sees must be what the stock scheduler shows in the same state. */
class ReportsTest {
  private static final String QUEUES = "root.queues=team,idle root.team.capacity=75 root.idle.capacity=25"
      + " root.team.queues=a,b root.team.a.capacity=50 root.team.b.capacity=50 root.team.maximum-capacity=75"
      + " root.team.a.maximum-capacity=50 root.team.b.user-limit-factor=2 maximum-am-resource-percent=1"
      + " user-metrics.enable=true schedule-asynchronously.enable=false";
  /** What depends on the time, on ports, or on how often something ran. */
  private static final String UNSTEADY = ".*(/health/|running_|FirstContainerAllocationDelay|tag\\.|/name$).*";

  @Test
  void metricsRestRepliesAndHeadroomAreTheStockSchedulers() throws Exception {
    Map<String, String> stock = observe(YarnConfiguration.RM_SCHEDULER + "=" + CapacityScheduler.class.getName());
    assertEquals("3072", stock.get("root.team.a/AllocatedMB"));
    assertEquals("4", stock.get("root.team.a/PendingContainers"));
    assertTrue(stock.keySet().stream().filter(name -> name.startsWith("rest/")).count() > 500);
    for (String booking : List.of("grouped", "checked")) {
      Map<String, String> plugin = observe(Settings.BOOKING + "=" + booking);
      assertEquals(stock.keySet(), plugin.keySet());
      List<String> differences = stock.keySet().stream().filter(name -> !stock.get(name).equals(plugin.get(name)))
          .map(name -> name + ": " + stock.get(name) + " and " + plugin.get(name)).toList();
      assertEquals(List.of(), differences, booking);
    }
  }

  private static Map<String, String> observe(String site) throws Exception {
    try (TestCluster cluster = new TestCluster(2, QUEUES, site)) {
      Master capped = cluster.master("a").ask(9, 1024).untilHolding(3);
      capped.release(capped.containers.subList(0, 2)).until("two end", () -> capped.ended.size() == 2).untilHolding(3);
      Master content = cluster.master("b").ask(2, 1024).untilHolding(2);

      Map<String, String> seen = new TreeMap<>();
      seen.put("headroom", capped.call(request -> {}).headroom + " " + content.call(request -> {}).headroom);
      for (String path : List.of("root", "root.team", "root.team.a", "root.team.b", "root.idle")) {
        QueueMetrics metrics = cluster.scheduler().getQueue(path).getMetrics();
        read(metrics, path, seen);
        read(metrics.getPartitionQueueMetrics(""), "partition/" + path, seen);
        read(metrics.getUserMetrics(System.getProperty("user.name")), "user/" + path, seen);
      }
      flatten(cluster.json("/ws/v1/cluster/scheduler"), "rest", seen);
      String page = cluster.get("/cluster/scheduler");
      seen.put("page", Pattern.compile("[\\d.]+% used").matcher(page).results().map(MatchResult::group).toList() + "");
      assertTrue(page.contains("'root.team.a' Queue Status") && page.contains("100.0% used"));
      seen.keySet().removeIf(name -> name.matches(UNSTEADY));
      return seen;
    }
  }

  private static void read(QueueMetrics source, String name, Map<String, String> seen) {
    MetricsCollectorImpl collector = new MetricsCollectorImpl();
    source.getMetrics(collector, true);
    for (MetricsRecord record : collector.getRecords()) {
      record.metrics().forEach(metric -> seen.put(name + "/" + metric.name(), metric.value().toString()));
    }
  }

  private static void flatten(JsonNode node, String name, Map<String, String> seen) {
    if (node.isValueNode()) {
      seen.put(name, node.asText());
    }
    node.properties().forEach(field -> flatten(field.getValue(), name + "/" + field.getKey(), seen));
    for (int i = 0; node.isArray() && i < node.size(); i++) {
      JsonNode item = node.get(i);
      flatten(item, name + "/" + item.path("queuePath").asText("" + i), seen);
    }
  }

  @Test
  void heddlesCountersAreAmongTheResourceManagersMetrics() throws Exception {
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE, Settings.WORKERS + "=1")) {
      cluster.master("default").ask(3, 1024).untilHolding(3);
      cluster.settle();
      // The metrics system serves what it read up to 10 s ago.
      String query = "/jmx?qry=Hadoop:service=*,name=Heddle*";
      TestCluster.await("they show", () -> cluster.json(query).at("/beans/0/ContainersBooked").asInt() == 3);
      JsonNode bean = cluster.json(query).at("/beans/0");
      assertEquals(3, bean.get("ProposalsAccepted").asInt());
      for (var counter : List.of("PlacementsRefused", "ProposalsRejected", "ProposalsRejectedNodeFull", "Takeovers")) {
        assertTrue(bean.path(counter).isNumber(), counter);
      }
      assertEquals(3, cluster.json("/ws/v1/cluster/metrics").at("/clusterMetrics/containersAllocated").asInt());
    }
  }
}
