package heddle.yarn;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.hadoop.util.concurrent.SubjectInheritingThread;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.RMCriticalThreadUncaughtExceptionHandler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleAccounts;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The thread that takes turns with the engine. In a turn it tells the engine what has changed in Hadoop's books, lets
 * it place until nothing more fits, and books the result. Hadoop's threads go on meanwhile, so the busier they are,
 * the larger the batches. Whatever this thread throws is the ResourceManager's fatal event.
 */
public final class Bridge {
  private static final Logger LOG = LoggerFactory.getLogger(Bridge.class);
  /** How soon placement is tried again, while Hadoop waits for its nodes after a restart or refuses everything. */
  private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
  /** The turns in a row that only refusals may come of before placement pauses. */
  private static final int MOST_FRUITLESS_TURNS = 3;

  private final CapacityScheduler scheduler;
  private final Lock readLock;
  private final Lock writeLock;
  private final Inbox inbox;
  private final Wire engineSettings;
  private final boolean isGrouped;
  private final boolean plantsPanic;
  private final long sweepNanos;
  private final Counters counters = new Counters();
  private final Thread thread = new SubjectInheritingThread(this::run, "Heddle");
  private volatile boolean isStopping;

  /** Held for a whole turn, and taken before the scheduler's. It guards the fields below. */
  private final Lock turnLock = new ReentrantLock();
  private final HeddleAccounts accounts = new HeddleAccounts();
  private NativeEngine engine;
  private Mirror mirror;
  private boolean isEngineNew;
  private boolean isHeld;
  private int fruitlessTurns;
  private long lastPlacedNanos;
  private long lastSweptNanos = System.nanoTime();

  /** The locks are the scheduler's own. */
  public Bridge(CapacityScheduler scheduler, Lock readLock, Lock writeLock, Inbox inbox, boolean plantsPanic)
      throws IOException {
    this.scheduler = scheduler;
    this.readLock = readLock;
    this.writeLock = writeLock;
    this.inbox = inbox;
    this.plantsPanic = plantsPanic;
    isGrouped = Settings.isGrouped(scheduler.getConfiguration());
    engineSettings = Settings.ofEngine(scheduler, plantsPanic);
    sweepNanos = Math.max(RETRY_NANOS, TimeUnit.MILLISECONDS.toNanos(scheduler.getSkipNodeInterval()) / 2);
    NativeEngine.load();
  }

  public void start() {
    replaceEngine();
    counters.register();
    thread.setDaemon(true);
    thread.setUncaughtExceptionHandler(new RMCriticalThreadUncaughtExceptionHandler(scheduler.getRMContext()));
    thread.start();
    LOG.info("Heddle makes the placements, with {} booking", isGrouped ? "grouped" : "checked");
  }

  public void stop() throws InterruptedException {
    // Hadoop's dispatcher would answer an interrupt with an exception, and that would be a fatal event.
    isStopping = true;
    inbox.activations();
    try {
      thread.join();
    } finally {
      counters.unregister();
      if (engine != null) {
        engine.close();
      }
    }
  }

  /** Warns if a refresh has changed what only a restart can. */
  public void refreshed() {
    if (!Settings.ofEngine(scheduler, plantsPanic).saysTheSameAs(engineSettings)) {
      LOG.warn("{} and {} keep their values until a restart", Settings.WORKERS, Settings.BOOKING);
    }
  }

  public Counters counters() {
    return counters;
  }

  /** Waits until every change so far is answered, and nothing more can be placed. Says whether that was in time. */
  public boolean awaitRest(Duration patience) throws InterruptedException {
    return inbox.awaitRest(patience);
  }

  /**
   * Where Hadoop's books and the engine's differ, for every node, queue and app. It stops the scheduler while it walks
   * them all, but cannot stop allocate calls: make none meanwhile.
   */
  public List<String> audit() {
    turnLock.lock();
    writeLock.lock();
    try {
      while (!inbox.isEmpty()) {
        exchange(true);
      }
      return new Audit(scheduler, mirror).differences(engine.books());
    } finally {
      // Placement is held now, until the next turn.
      inbox.activations();
      writeLock.unlock();
      turnLock.unlock();
    }
  }

  private void run() {
    try {
      while (!isStopping) {
        long nanos;
        turnLock.lock();
        try {
          nanos = turn();
        } finally {
          turnLock.unlock();
        }
        if (!isStopping) {
          inbox.awaitChange(Math.min(nanos, sweepNanos), nanos == Long.MAX_VALUE);
        }
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException("Heddle's thread was interrupted", e);
    }
  }

  /** Returns the nanoseconds after which another turn is due even if nothing changes. */
  private long turn() {
    long now = System.nanoTime();
    if (now - lastSweptNanos >= sweepNanos) {
      lastSweptNanos = now;
      mirror.sweep();
    }
    RMContext context = scheduler.getRMContext();
    boolean recovers = context.isWorkPreservingRecoveryEnabled() && !context.isSchedulerReadyForAllocatingContainers();
    if (recovers || (fruitlessTurns >= MOST_FRUITLESS_TURNS && now - lastPlacedNanos < RETRY_NANOS)) {
      exchange(true);
      return RETRY_NANOS;
    }
    lastPlacedNanos = now;
    return exchange(false);
  }

  private long exchange(boolean holds) {
    if (holds != isHeld) {
      isHeld = holds;
      mirror.commands.setHeld(holds);
    }
    reading(() -> mirror.sync(inbox.take()));
    Decisions decisions;
    try {
      decisions = engine.turn(mirror.commands.wire);
    } catch (RefusedException refusal) {
      if (isEngineNew) {
        throw refusal;
      }
      LOG.warn("Starting a new engine from Hadoop's books, since {}", refusal.getMessage());
      counters.rebuilds.increment();
      replaceEngine();
      return 0;
    }
    isEngineNew = false;
    mirror.commands.wire.clear();
    Booking booking = new Booking(scheduler, mirror, inbox, decisions, isGrouped);
    do {
      reading(booking::bookChunk);
    } while (!booking.isDone());
    counters.turns.increment();
    counters.booked.add(booking.booked);
    counters.refused.add(booking.refused);
    if (!holds) {
      fruitlessTurns = booking.refused > 0 && booking.booked == 0 ? fruitlessTurns + 1 : 0;
    }
    return decisions.nanosUntilDue();
  }

  private void replaceEngine() {
    NativeEngine former = engine;
    engine = new NativeEngine(engineSettings);
    counters.follow(engine);
    if (former != null) {
      former.close();
    }
    mirror = new Mirror(scheduler, inbox, accounts);
    isEngineNew = true;
    isHeld = false;
  }

  /** Keeps nodes, queues and attempts as they are, and lets heartbeats and allocate calls go on. */
  private void reading(Runnable step) {
    readLock.lock();
    try {
      step.run();
    } finally {
      readLock.unlock();
    }
  }
}
