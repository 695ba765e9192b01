package heddle.yarn;

import java.util.Objects;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleAccounts;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/**
 * All that one engine has been told of Hadoop's books. It compares and sends the difference, so a change that is
 * noted twice or late does no harm. Its caller holds the scheduler's lock, and lets one thread in at a time.
 */
final class Mirror {
  final Commands commands = new Commands();
  final HeddleAccounts accounts;
  final QueueMirror queues;
  final NodeMirror nodes;
  final AppMirror apps;
  final ContainerMirror containers;

  private final CapacityScheduler scheduler;
  private final Inbox inbox;

  Mirror(CapacityScheduler scheduler, Inbox inbox, HeddleAccounts accounts) {
    this.scheduler = scheduler;
    this.inbox = inbox;
    this.accounts = accounts;
    queues = new QueueMirror(scheduler, commands);
    nodes = new NodeMirror(scheduler, commands, queues);
    apps = new AppMirror(scheduler, commands, queues, new AskMirror(scheduler, commands, queues, nodes));
    containers = new ContainerMirror(scheduler, commands, apps, inbox.awaitedNodes);
    inbox.queues();
    scheduler.getAllNodes().forEach(node -> inbox.node(node.getNodeID()));
    scheduler.getSchedulerApplications().keySet().forEach(inbox::app);
  }

  /** Notes the nodes that have fallen silent or left service, of which Hadoop sends no event. */
  void sweep() {
    for (MirroredNode node : nodes.all()) {
      if (node.isSchedulable != nodes.isSchedulable(node)) {
        inbox.node(node.hadoop.getNodeID());
      }
    }
  }

  /** Writes the commands that bring the engine up to date, each after those that it rests on. */
  void sync(Changes changes) {
    for (NodeId node : changes.nodes) {
      if (nodes.sync(node)) {
        changes.apps.addAll(apps.all());
      }
    }
    if (changes.activations) {
      changes.apps.addAll(apps.newlyActive());
    }
    Stream<SchedulerApplication<FiCaSchedulerApp>> unfinished =
        changes.apps.stream().map(scheduler.getSchedulerApplications()::get).filter(Objects::nonNull);
    if (changes.queues || queues.lacksPartition() || !unfinished.allMatch(queues::covers)) {
      queues.sync();
    }
    // The engine orders apps by their arrival, and Hadoop by their ids.
    for (ApplicationId app : new TreeSet<>(changes.apps)) {
      apps.sync(app).forEach(left -> changes.ends.add(new Changes.End(left, null)));
    }
    for (NodeId id : changes.nodes) {
      MirroredNode node = nodes.get(id);
      if (node == null) {
        inbox.awaitedNodes.remove(id);
      } else {
        containers.syncAll(node);
      }
    }
    for (Changes.End end : changes.ends) {
      MirroredNode node = nodes.of(end.container());
      if (node != null) {
        containers.sync(node, end.container());
      }
      if (end.app() != null && end.container() instanceof Placed placed) {
        accounts.touch(end.app(), placed.getNodeLabelExpression());
      }
    }
  }
}
