package org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity;

import heddle.yarn.Bridge;
import heddle.yarn.EventNotes;
import heddle.yarn.Inbox;
import heddle.yarn.Placed;
import heddle.yarn.Settings;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.Lock;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.thirdparty.com.google.common.util.concurrent.SettableFuture;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.exceptions.SchedulerInvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;

/**
 * The CapacityScheduler, with Heddle making its placements. Everything else is inherited: each override lets Hadoop
 * change its books as ever, and then notes what has changed. It is in this package for the methods that only the
 * package may override.
 */
public class HeddleScheduler extends CapacityScheduler {
  private final Inbox inbox = new Inbox();
  private final EventNotes events = new EventNotes(this, inbox);
  private Bridge bridge;

  /** The link to the engine, for audits and counters. */
  public Bridge getBridge() {
    return bridge;
  }

  /** Whether the engine is to panic at its first placement. Only a test of that fault overrides it. */
  protected boolean plantsPanic() {
    return false;
  }

  @Override
  void initScheduler(Configuration configuration) throws IOException, YarnException {
    super.initScheduler(configuration);
    Settings.check(getConfiguration());
    setAsyncSchedulingConf(new NoOffers(this));
    bridge = new Bridge(this, readLock, writeLock, inbox, plantsPanic());
  }

  @Override
  public void serviceStart() throws Exception {
    super.serviceStart();
    bridge.start();
  }

  @Override
  public void serviceStop() throws Exception {
    if (bridge != null) {
      bridge.stop();
    }
    super.serviceStop();
  }

  /** Keeps heartbeats from offering their nodes, as asynchronous scheduling does, but has no thread to offer them. */
  private static final class NoOffers extends AsyncSchedulingConfiguration {
    NoOffers(CapacityScheduler scheduler) {
      super(withoutThreads(), scheduler);
      asyncSchedulerThreads = List.of();
    }

    private static CapacitySchedulerConfiguration withoutThreads() {
      var conf = new CapacitySchedulerConfiguration(new Configuration(false), false);
      conf.setBoolean(CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_ENABLE, false);
      return conf;
    }

    @Override
    public boolean isScheduleAsynchronously() {
      return true;
    }
  }

  @Override
  public void reinitialize(Configuration conf, RMContext context, boolean validation) throws IOException {
    Settings.check(validation
        ? new CapacitySchedulerConfiguration(conf, false)
        : getCsConfProvider().loadConfiguration(new Configuration(conf)));
    writeLock.lock();
    try {
      super.reinitialize(conf, context, validation);
      bridge.refreshed();
    } finally {
      inbox.queues();
      writeLock.unlock();
    }
  }

  @Override
  public void handle(SchedulerEvent event) {
    if (event instanceof NodeUpdateSchedulerEvent heartbeat) {
      holding(readLock, () -> {
        super.handle(event);
        inbox.heartbeat(heartbeat.getRMNode().getNodeID());
      });
    } else if (!(event instanceof AppAddedSchedulerEvent added && rejects(added))) {
      holding(writeLock, () -> {
        super.handle(event);
        events.note(event);
      });
    }
  }

  /** Makes a change and its note one step, as far as the engine's turns can tell. */
  private static void holding(Lock lock, Runnable step) {
    lock.lock();
    try {
      step.run();
    } finally {
      lock.unlock();
    }
  }

  private boolean rejects(AppAddedSchedulerEvent added) {
    RMApp app = rmContext.getRMApps().get(added.getApplicationId());
    Optional<String> fault = Optional.ofNullable(app).map(RMApp::getApplicationSchedulingEnvs).flatMap(Settings::fault);
    RMAppEventType end = added.getIsAppRecovering() ? RMAppEventType.KILL : RMAppEventType.APP_REJECTED;
    fault.ifPresent(
        why -> rmContext.getDispatcher().getEventHandler().handle(new RMAppEvent(added.getApplicationId(), end, why)));
    return fault.isPresent();
  }

  @Override
  public Allocation allocate(ApplicationAttemptId attempt, List<ResourceRequest> asks,
      List<SchedulingRequest> schedulingRequests, List<ContainerId> releases, List<String> blacklistAdditions,
      List<String> blacklistRemovals, ContainerUpdates updates) {
    if (isGiven(schedulingRequests)) {
      throw new SchedulerInvalidResourceRequestException("Heddle does not serve SchedulingRequests");
    }
    FiCaSchedulerApp app = getApplicationAttempt(attempt);
    if (app == null) {
      return super.allocate(attempt, asks, null, releases, blacklistAdditions, blacklistRemovals, updates);
    }
    HeddleHeadroom.install(app);
    try {
      // Between the two halves of Hadoop's commit, the app's asks must not change.
      synchronized (app.getAppSchedulingInfo()) {
        return super.allocate(attempt, asks, null, releases, blacklistAdditions, blacklistRemovals, updates);
      }
    } finally {
      boolean resizes = isGiven(updates.getIncreaseRequests()) || isGiven(updates.getDecreaseRequests());
      if (resizes || isGiven(asks) || isGiven(blacklistAdditions) || isGiven(blacklistRemovals)) {
        inbox.app(attempt.getApplicationId());
      }
    }
  }

  private static boolean isGiven(List<?> list) {
    return list != null && !list.isEmpty();
  }

  @Override
  protected void rollbackContainerUpdate(ContainerId container) {
    super.rollbackContainerUpdate(container);
    inbox.app(container.getApplicationAttemptId().getApplicationId());
  }

  @Override
  public void completedContainer(RMContainer container, ContainerStatus status, RMContainerEventType event) {
    if (container instanceof Placed placed && leavesNothingBehind(placed)) {
      completedContainerInternal(container, status, event);
      return;
    }
    super.completedContainer(container, status, event);
    // Hadoop asks for it again only after the method below, and no lock keeps a turn from coming between.
    if (container != null) {
      noteIfAskedAgain(container);
    }
  }

  /** Whether there is no ask to restore, and no reservation for an increase to drop. That saves a look-up. */
  private static boolean leavesNothingBehind(Placed container) {
    RMContainer reservation = container.schedulerNode().getReservedContainer();
    return container.getContainerRequest() == null
        && (reservation == null || reservation.getAllocatedSchedulerKey().getContainerToUpdate() == null);
  }

  @Override
  protected void completedContainerInternal(RMContainer container, ContainerStatus status, RMContainerEventType event) {
    FiCaSchedulerApp app = getCurrentAttemptForContainer(container.getContainerId());
    if (app != null && container instanceof Placed placed) {
      HeddleReleases.release(this, app, placed, status, event);
    } else {
      super.completedContainerInternal(container, status, event);
    }
    inbox.container(container, app);
    if (writeLock.isHeldByCurrentThread()) {
      noteIfAskedAgain(container);
    }
  }

  /** A container that ends before its app has collected it is asked for again. */
  private void noteIfAskedAgain(RMContainer container) {
    if (container.getContainerRequest() != null) {
      inbox.app(container.getApplicationAttemptId().getApplicationId());
    }
  }

  @Override
  public String moveApplication(ApplicationId app, String queue) throws YarnException {
    writeLock.lock();
    try {
      SchedulerApplication<FiCaSchedulerApp> known = applications.get(app);
      if (known != null && known.getCurrentAppAttempt() != null) {
        prepareMove(known.getCurrentAppAttempt());
      }
      return super.moveApplication(app, queue);
    } finally {
      events.noteApp(app);
      writeLock.unlock();
    }
  }

  private void prepareMove(FiCaSchedulerApp app) {
    // Hadoop would leave their size among the reserved resources of the old queue.
    app.getReservedContainers().forEach(this::killReservedContainer);
    // For the containers that have just ended, the next turn would bring the new queue up to date, and not the old.
    HeddleAccounts accounts = new HeddleAccounts();
    app.getCSLeafQueue().getQueueResourceUsage().getExistingNodeLabels().forEach(label -> accounts.touch(app, label));
    accounts.post(this);
  }

  @Override
  public Priority updateApplicationPriority(Priority priority, ApplicationId app, SettableFuture<Object> future,
      UserGroupInformation user) throws YarnException {
    try {
      return super.updateApplicationPriority(priority, app, future, user);
    } finally {
      events.noteApp(app);
    }
  }
}
