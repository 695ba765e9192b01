package heddle.yarn.bench;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;

/** The cluster, queues, apps and asks of {@code heddle bench}, as Hadoop takes them. */
record Workload(Scenario scenario, int nodes, int apps, int tasks) {
  enum Scenario { BURST, LOCALITY, CHURN, BLOCKED, HOTSPOT }

  static final Resource NODE_SIZE = Resource.newInstance(131_072, 48);
  /** How many times their part the apps of a backlog ask for. */
  static final int BACKLOG = 10;

  private static final int PARENTS = 20;
  private static final int LEAVES = 200;
  private static final int USERS = 1_000;
  private static final int RACK_SIZE = 40;
  private static final String PREFIX = CapacitySchedulerConfiguration.PREFIX;

  /** It has only the first leaf: with all of them, Hadoop takes longer to add the nodes than to run the workload. */
  static Configuration startingConfiguration() {
    Configuration conf = new CapacitySchedulerConfiguration(new YarnConfiguration(), false);
    conf.setInt(YarnConfiguration.RM_SCHEDULER_MAXIMUM_ALLOCATION_VCORES, NODE_SIZE.getVirtualCores());
    conf.set(PREFIX + "resource-calculator", DominantResourceCalculator.class.getName());
    conf.set(PREFIX + "maximum-applications", "1000000");
    conf.set(PREFIX + "maximum-am-resource-percent", "1");
    setQueues(conf, 1, 1);
    return conf;
  }

  void addQueues(Configuration conf) {
    setQueues(conf, PARENTS, LEAVES);
    for (int leaf = 0; scenario == Scenario.BLOCKED && leaf < LEAVES; leaf++) {
      conf.set(PREFIX + "root.p" + leaf % PARENTS + ".q" + leaf + ".user-settings.v" + leaf + ".weight", "0.1");
    }
  }

  private static void setQueues(Configuration conf, int parents, int leaves) {
    conf.setStrings(PREFIX + "root.queues", IntStream.range(0, parents).mapToObj(p -> "p" + p).toArray(String[]::new));
    for (int p = 0; p < parents; p++) {
      String parent = PREFIX + "root.p" + p;
      List<String> children = IntStream.iterate(p, q -> q < leaves, q -> q + parents).mapToObj(q -> "q" + q).toList();
      conf.setInt(parent + ".capacity", 100 / parents);
      conf.set(parent + ".queues", String.join(",", children));
      for (String child : children) {
        conf.setInt(parent + "." + child + ".capacity", 100 / children.size());
        conf.setInt(parent + "." + child + ".minimum-user-limit-percent", 25);
        conf.setInt(parent + "." + child + ".user-limit-factor", 2);
      }
    }
  }

  static String rack(int node) {
    return "/r" + node / RACK_SIZE;
  }

  String queue(int app) {
    return "q" + (scenario == Scenario.HOTSPOT && app % 2 == 0 ? 0 : app % LEAVES);
  }

  static String user(int app) {
    return "u" + app % USERS;
  }

  static String olderUser(int app) {
    return "v" + app % LEAVES;
  }

  int tasksPerApp() {
    return tasks / apps;
  }

  /** Tasks prefer the nodes below this number. */
  int preferredNodes() {
    return switch (scenario) {
      case LOCALITY -> nodes;
      case HOTSPOT -> Math.max(1, nodes / 100);
      default -> 0;
    };
  }

  List<ResourceRequest> ask(int app, int count) {
    Map<String, Integer> rows = new HashMap<>(Map.of(ResourceRequest.ANY, count));
    for (int t = 0; preferredNodes() > 0 && t < count; t++) {
      Set<String> places = new HashSet<>();
      for (long node : replicas((long) app * count + t)) {
        int preferred = (int) (node % preferredNodes());
        places.addAll(List.of("n" + preferred, rack(preferred)));
      }
      places.forEach(place -> rows.merge(place, 1, Integer::sum));
    }
    Resource size = Resource.newInstance(1024 << (app / 7 % 4), 1 + app / 3 % 4);
    List<ResourceRequest> ask = new ArrayList<>();
    rows.forEach((place, wanted) -> ask.add(ResourceRequest.newInstance(Priority.newInstance(1), place, size, wanted)));
    return ask;
  }

  private long[] replicas(long task) {
    long second = (task * 40_503 + nodes / 2) % nodes;
    return new long[] {task * 2_654_435_761L % nodes, second, (second ^ 1) % nodes};
  }
}
