package heddle.yarn;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ResourceInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ApplicationSchedulingConfig;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.LocalityAppPlacementAllocator;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.FairOrderingPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.FifoOrderingPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.FifoOrderingPolicyWithExclusivePartitions;
import org.apache.hadoop.yarn.util.YarnVersionInfo;
import org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The plug-in's own settings, and those of Hadoop's that it cannot honour. */
public final class Settings {
  public static final String PREFIX = "yarn.scheduler.heddle.";
  public static final String WORKERS = PREFIX + "workers";
  public static final String BOOKING = PREFIX + "booking";

  private static final Logger LOG = LoggerFactory.getLogger(Settings.class);
  private static final String CAPACITY = CapacitySchedulerConfiguration.PREFIX;
  private static final String NODE_CHOICE = CAPACITY + "node-choice";
  private static final String HADOOP_VERSION = "3.5.0";
  private static final int MOST_WORKERS = 64;
  private static final int MOST_RESOURCE_TYPES = 8;
  private static final int MOST_OFFER_INTERVAL_MILLIS = 3_600_000;
  private static final String COUNTED_ROWS = LocalityAppPlacementAllocator.class.getName();

  /** A setting, why not every value will do, and the values that will. */
  private record Rule(String key, String reason, String... allowed) {
    Optional<String> fault(String value) {
      if (value == null || value.isBlank() || Stream.of(allowed).anyMatch(value.trim()::equalsIgnoreCase)) {
        return Optional.empty();
      }
      String fix = allowed.length == 0 ? "remove it" : "set it to " + String.join(" or ", allowed);
      return Optional.of(key + " is \"" + value + "\", but " + reason + "; " + fix);
    }
  }

  private static final List<Rule> RULES = List.of(
      new Rule(BOOKING, "there is no such booking", "grouped", "checked"),
      new Rule(NODE_CHOICE, "there is no such choice", "spread", "pack"),
      new Rule(CAPACITY + "victim-choice", "Hadoop's own monitor chooses whom to preempt", "order"),
      new Rule(YarnConfiguration.RM_PLACEMENT_CONSTRAINTS_HANDLER, "the plug-in has no placement constraints",
          YarnConfiguration.DISABLED_RM_PLACEMENT_CONSTRAINTS_HANDLER),
      new Rule(YarnConfiguration.OPPORTUNISTIC_CONTAINER_ALLOCATION_ENABLED,
          "Heddle has no opportunistic containers", "false"),
      new Rule(YarnConfiguration.DIST_SCHEDULING_ENABLED, "Heddle has no opportunistic containers", "false"),
      new Rule(YarnConfiguration.RM_RESERVATION_SYSTEM_ENABLE, "Heddle takes no advance bookings", "false"),
      new Rule(YarnConfiguration.APPLICATION_PLACEMENT_TYPE_CLASS, "Heddle runs no Java allocator", COUNTED_ROWS),
      new Rule(CapacitySchedulerConfiguration.MULTI_NODE_PLACEMENT_ENABLED,
          "Heddle runs no Java sorting policy, and picks among all nodes by " + NODE_CHOICE, "false"),
      new Rule(CapacitySchedulerConfiguration.LAZY_PREEMPTION_ENABLED,
          "Heddle does not place on containers that are only marked to be killed", "false"),
      new Rule(CAPACITY + "ordering-policy.priority-utilization.underutilized-preemption.allow-move-reservation",
          "only Heddle may move its reservations", "false"),
      new Rule(CapacitySchedulerConfiguration.RESOURCE_CALCULATOR_CLASS, "Heddle runs no Java calculator",
          DefaultResourceCalculator.class.getName(), DominantResourceCalculator.class.getName()));

  private static final String[] ORDERS = {
    "fifo", "fair", "fifo-with-partitions", "utilization", "priority-utilization", FifoOrderingPolicy.class.getName(),
    FairOrderingPolicy.class.getName(), FifoOrderingPolicyWithExclusivePartitions.class.getName()
  };

  /** These pace Hadoop's offers of nodes, and none are made. */
  private static final List<String> WITHOUT_EFFECT = List.of(
      CAPACITY + "per-node-heartbeat.",
      CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_MAXIMUM_THREAD,
      CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_MAXIMUM_PENDING_BACKLOGS);

  private Settings() {}

  /** Refuses a configuration that Heddle cannot honour, and names each setting that it cannot. */
  public static void check(CapacitySchedulerConfiguration conf) throws IOException {
    List<Rule> rules = new ArrayList<>(RULES);
    for (Map.Entry<String, String> setting : conf) {
      String key = setting.getKey();
      if (key.startsWith(CAPACITY) && key.endsWith("." + CapacitySchedulerConfiguration.ORDERING_POLICY)) {
        rules.add(new Rule(key, "Heddle has no such order", ORDERS));
      } else if (key.startsWith(PREFIX) && !key.equals(WORKERS) && !key.equals(BOOKING)) {
        rules.add(new Rule(key, "the plug-in has only " + WORKERS + " and " + BOOKING));
      } else if (WITHOUT_EFFECT.stream().anyMatch(key::startsWith)) {
        LOG.warn("{} has no effect: Heddle places at once, and not as nodes are offered", key);
      }
    }
    List<String> faults = new ArrayList<>();
    rules.forEach(rule -> rule.fault(conf.get(rule.key())).ifPresent(faults::add));
    String workers = conf.getTrimmed(WORKERS, "0");
    if (!workers.matches("\\d{1,2}") || Integer.parseInt(workers) > MOST_WORKERS) {
      faults.add(WORKERS + " is \"" + workers + "\"; set it to a number from 0 to " + MOST_WORKERS);
    }
    if (ResourceUtils.getNumberOfKnownResourceTypes() > MOST_RESOURCE_TYPES) {
      faults.add(YarnConfiguration.RESOURCE_TYPES + " lists too many; with memory and vcores, Heddle counts up to "
          + MOST_RESOURCE_TYPES);
    }
    if (!YarnVersionInfo.getVersion().equals(HADOOP_VERSION)) {
      faults.add("This is Hadoop " + YarnVersionInfo.getVersion() + ", and the plug-in is for " + HADOOP_VERSION);
    }
    if (!faults.isEmpty()) {
      throw new IOException("Heddle cannot honour this configuration: " + String.join(". ", faults));
    }
  }

  /** What an app's scheduling environment asks for that Heddle cannot honour. */
  public static Optional<String> fault(Map<String, String> environment) {
    String key = ApplicationSchedulingConfig.ENV_APPLICATION_PLACEMENT_TYPE_CLASS;
    return new Rule(key, "Heddle runs no Java allocator", COUNTED_ROWS).fault(environment.get(key));
  }

  static boolean isGrouped(Configuration conf) {
    return !conf.getTrimmed(BOOKING, "").equalsIgnoreCase("checked");
  }

  static boolean packs(Configuration conf) {
    return conf.getTrimmed(NODE_CHOICE, "").equalsIgnoreCase("pack");
  }

  /** The time in which Hadoop would offer every node once, by which delays are measured. */
  static int offerIntervalMillis(CapacitySchedulerConfiguration conf) {
    long millis = conf.getScheduleAynschronously()
        ? conf.getLong(CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_INTERVAL,
            CapacitySchedulerConfiguration.DEFAULT_SCHEDULE_ASYNCHRONOUSLY_INTERVAL)
        : conf.getLong(YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS,
            YarnConfiguration.DEFAULT_RM_NM_HEARTBEAT_INTERVAL_MS);
    return (int) Math.min(millis, MOST_OFFER_INTERVAL_MILLIS);
  }

  /** What stays for an engine's life. The native library reads it in session.rs. */
  static Wire ofEngine(CapacityScheduler scheduler, boolean plantsPanic) {
    Configuration conf = scheduler.getConfiguration();
    List<String> furtherTypes =
        Stream.of(ResourceUtils.getResourceTypesArray()).skip(2).map(ResourceInformation::getName).toList();
    Wire wire = new Wire().number(conf.getInt(WORKERS, 0)).flag(isGrouped(conf)).flag(plantsPanic);
    wire.flag(scheduler.getResourceCalculator() instanceof DominantResourceCalculator).names(furtherTypes);
    return wire.amounts(scheduler.getMinimumResourceCapability());
  }
}
