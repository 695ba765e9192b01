package heddle.proof;

import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;

/** One attempt of an app: it starts up, registers, asks for what its job wants, and unregisters. */
final class PretendMaster {
  private final ApplicationMasterProtocol service;
  private final Map<NodeId, PretendNode> nodes;
  private final Workload.App app;
  private final TaskWaits waits;
  private final Container own;
  private final UserGroupInformation identity;
  private final long readyMs;
  private final Map<ContainerId, PretendNode> held = new HashMap<>();
  /** By priority: what the ResourceManager has been asked for and has not given. */
  private final Map<Integer, Integer> asked = new HashMap<>();
  private final List<ContainerId> surplus = new ArrayList<>();
  private boolean isRegistered;
  private int responseId;
  private long stopMs = Long.MAX_VALUE;

  PretendMaster(ApplicationMasterProtocol service, Map<NodeId, PretendNode> nodes, Workload.App app, TaskWaits waits,
      Container own, long nowMs) {
    this.service = service;
    this.nodes = nodes;
    this.app = app;
    this.waits = waits;
    this.own = own;
    ApplicationAttemptId attempt = own.getId().getApplicationAttemptId();
    identity = UserGroupInformation.createRemoteUser(attempt.toString());
    identity.addTokenIdentifier(new AMRMTokenIdentifier(attempt, 0));
    readyMs = nowMs + app.startupMs();
    nodes.get(own.getNodeId()).start(own.getId());
  }

  /** Returns whether it still runs. */
  boolean heartbeat(long nowMs) throws IOException, InterruptedException {
    if (nowMs < readyMs) {
      return true;
    }
    if (!isRegistered) {
      call(() -> service.registerApplicationMaster(RegisterApplicationMasterRequest.newInstance("", 0, "")));
      isRegistered = true;
    }
    app.job().advance(nowMs).forEach(container -> held.remove(container).exit(container));
    if (app.job().isDone() && stopMs == Long.MAX_VALUE) {
      stopMs = nowMs + app.lingerMs();
      waits.end(nowMs);
    }
    if (nowMs < stopMs) {
      allocate(nowMs);
      return true;
    }
    var finish = FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.SUCCEEDED, "", "");
    if (!call(() -> service.finishApplicationMaster(finish)).getIsUnregistered()) {
      return true;
    }
    nodes.get(own.getNodeId()).exit(own.getId());
    return false;
  }

  /** The job keeps its completed work for the next attempt. */
  void die() {
    held.keySet().forEach(app.job()::lose);
  }

  private void allocate(long nowMs) throws IOException, InterruptedException {
    List<ResourceRequest> asks = new ArrayList<>();
    app.job().wanted().forEach((shape, count) -> {
      if (count.intValue() != asked.getOrDefault(shape.priority(), 0)) {
        asked.put(shape.priority(), count);
        waits.ask(shape.priority(), count, nowMs);
        Resource size = Resource.newInstance(shape.memoryMb(), shape.vcores());
        asks.add(ResourceRequest.newInstance(Priority.newInstance(shape.priority()), ResourceRequest.ANY, size, count));
      }
    });
    AllocateRequest request = AllocateRequest.newInstance(responseId, 0, asks, List.copyOf(surplus), null);
    surplus.clear();
    AllocateResponse response = call(() -> service.allocate(request));
    responseId = response.getResponseId();
    response.getAllocatedContainers().forEach(container -> take(container, nowMs));
    response.getCompletedContainersStatuses().forEach(status -> {
      if (held.remove(status.getContainerId()) != null) {
        app.job().lose(status.getContainerId());
      }
    });
  }

  private void take(Container container, long nowMs) {
    int priority = container.getPriority().getPriority();
    // A new count can cross with grants that were on their way.
    if (asked.getOrDefault(priority, 0) == 0) {
      surplus.add(container.getId());
      return;
    }
    asked.merge(priority, -1, Integer::sum);
    waits.grant(priority, nowMs);
    PretendNode node = nodes.get(container.getNodeId());
    node.start(container.getId());
    held.put(container.getId(), node);
    app.job().start(container, nowMs);
  }

  private <T> T call(PrivilegedExceptionAction<T> action) throws IOException, InterruptedException {
    return identity.doAs(action);
  }
}
