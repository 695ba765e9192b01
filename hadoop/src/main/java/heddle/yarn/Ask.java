package heddle.yarn;

import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.AppPlacementAllocator;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;

/** An ask as the engine was last told of it. Hadoop keeps its rows in {@code rows}, until it deletes the ask. */
record Ask(Name name, SchedulerRequestKey key, AppPlacementAllocator<?> rows, Resource size, String partition) {
  /** What the engine calls an ask. Its request id is unsigned. */
  record Name(int priority, long requestId) {
    static Name of(SchedulerRequestKey key) {
      ContainerId grown = key.getContainerToUpdate();
      if (grown == null) {
        return new Name(key.getPriority().getPriority(), key.getAllocationRequestId() ^ Long.MIN_VALUE);
      }
      // Increases come last, as in Hadoop. Each attempt numbers its containers from 1.
      long attempt = grown.getApplicationAttemptId().getAttemptId();
      return new Name(Integer.MAX_VALUE, ~(grown.getContainerId() + (attempt << 32)));
    }
  }
}
