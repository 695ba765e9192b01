package heddle.yarn;

import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeLabelsUpdateSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeResourceUpdateSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.ReleaseContainerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;

/** Notes what each of the scheduler's events may have changed, once Hadoop has handled it. */
public record EventNotes(CapacityScheduler scheduler, Inbox inbox) {
  public void note(SchedulerEvent event) {
    switch (event.getType()) {
      case NODE_ADDED -> noteResized(((NodeAddedSchedulerEvent) event).getAddedRMNode().getNodeID());
      case NODE_REMOVED -> noteResized(((NodeRemovedSchedulerEvent) event).getRemovedRMNode().getNodeID());
      case NODE_RESOURCE_UPDATE -> noteResized(((NodeResourceUpdateSchedulerEvent) event).getRMNode().getNodeID());
      case NODE_LABELS_UPDATE ->
          ((NodeLabelsUpdateSchedulerEvent) event).getUpdatedNodeToLabels().keySet().forEach(this::noteResized);
      case APP_ADDED -> noteAdded(((AppAddedSchedulerEvent) event).getApplicationId());
      case APP_REMOVED -> noteApp(((AppRemovedSchedulerEvent) event).getApplicationID());
      case APP_ATTEMPT_ADDED ->
          noteApp(((AppAttemptAddedSchedulerEvent) event).getApplicationAttemptId().getApplicationId());
      case APP_ATTEMPT_REMOVED ->
          noteApp(((AppAttemptRemovedSchedulerEvent) event).getApplicationAttemptID().getApplicationId());
      // Each resize ends with this, for a stand-in that held the difference.
      case RELEASE_CONTAINER -> inbox.node(((ReleaseContainerEvent) event).getContainer().getNodeId());
      case MANAGE_QUEUE, AUTO_QUEUE_DELETION -> inbox.queues();
      // The rest change nothing that the engine knows of, except by ending containers.
      default -> { }
    }
  }

  private void noteResized(NodeId node) {
    inbox.node(node);
    inbox.queues();
  }

  private void noteAdded(ApplicationId app) {
    if (scheduler.getSchedulerApplications().containsKey(app)) {
      inbox.app(app);
    } else {
      // A queue that was created for it stays, and takes its share from the others.
      inbox.queues();
    }
  }

  /** What happens to one app may let others start. */
  public void noteApp(ApplicationId app) {
    inbox.app(app);
    inbox.activations();
  }
}
