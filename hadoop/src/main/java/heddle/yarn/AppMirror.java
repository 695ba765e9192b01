package heddle.yarn;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/**
 * Tells the engine of Hadoop's apps. Hadoop admits and activates them, so the engine hears of an app's asks only while
 * Hadoop would serve them, and takes the ask for a master as it takes any other.
 */
final class AppMirror {
  private final CapacityScheduler scheduler;
  private final Commands commands;
  private final QueueMirror queues;
  private final AskMirror asks;
  private final Map<ApplicationId, MirroredApp> byAppId = new HashMap<>();
  private final Map<Long, MirroredApp> byId = new HashMap<>();
  private final Set<MirroredApp> inactive = new HashSet<>();
  private long lastId = Commands.NO_APP;

  AppMirror(CapacityScheduler scheduler, Commands commands, QueueMirror queues, AskMirror asks) {
    this.scheduler = scheduler;
    this.commands = commands;
    this.queues = queues;
    this.asks = asks;
  }

  MirroredApp get(long id) {
    return byId.get(id);
  }

  MirroredApp get(ApplicationId app) {
    return byAppId.get(app);
  }

  Set<ApplicationId> all() {
    return byAppId.keySet();
  }

  long idOf(ContainerId container) {
    MirroredApp app = byAppId.get(container.getApplicationAttemptId().getApplicationId());
    return app == null ? Commands.NO_APP : app.id;
  }

  /** The attempt that Hadoop would give containers, if there is one. */
  static FiCaSchedulerApp activeAttempt(SchedulerApplication<FiCaSchedulerApp> app) {
    FiCaSchedulerApp attempt = app.getCurrentAppAttempt();
    boolean runs = attempt != null && !attempt.isStopped() && attempt.isRunnable();
    return runs && !attempt.getCSLeafQueue().getPendingApplications().contains(attempt) ? attempt : null;
  }

  /** Hadoop tells nobody when it activates an app. */
  List<ApplicationId> newlyActive() {
    return inactive.stream().filter(app -> activeAttempt(app.hadoop) != null).map(app -> app.hadoopId).toList();
  }

  /** Brings an app up to date. If it has ended, returns the containers that it has left on their nodes. */
  Collection<RMContainer> sync(ApplicationId id) {
    SchedulerApplication<FiCaSchedulerApp> hadoop = scheduler.getSchedulerApplications().get(id);
    MirroredApp app = byAppId.get(id);
    if (hadoop == null) {
      return app == null ? List.of() : finish(app);
    }
    CSQueue queue = (CSQueue) hadoop.getQueue();
    int priority = priority(hadoop);
    if (app == null) {
      app = new MirroredApp(++lastId, id, hadoop);
      byAppId.put(id, app);
      byId.put(app.id, app);
      commands.submit(app.id, queues.numbers().get(queue), hadoop.getUser(), priority);
    } else {
      if (queue != app.queue) {
        commands.move(app.id, queues.numbers().get(queue));
      }
      if (priority != app.priority) {
        commands.setPriority(app.id, priority);
      }
    }
    app.queue = queue;
    app.priority = priority;
    app.attempt = activeAttempt(hadoop);
    if (app.attempt == null) {
      inactive.add(app);
    } else {
      inactive.remove(app);
    }
    asks.sync(app);
    return List.of();
  }

  /** A change of priority reaches only the attempt. */
  private static int priority(SchedulerApplication<FiCaSchedulerApp> app) {
    FiCaSchedulerApp attempt = app.getCurrentAppAttempt();
    Priority priority = attempt == null ? app.getPriority() : attempt.getPriority();
    return priority == null ? 0 : priority.getPriority();
  }

  private Collection<RMContainer> finish(MirroredApp app) {
    byAppId.remove(app.hadoopId);
    byId.remove(app.id);
    inactive.remove(app);
    commands.finish(app.id);
    FiCaSchedulerApp last = app.hadoop.getCurrentAppAttempt();
    return last == null ? List.of() : last.getLiveContainers();
  }
}
