package heddle.proof;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.ResourceTracker;
import org.apache.hadoop.yarn.server.api.protocolrecords.NodeHeartbeatRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.NodeHeartbeatResponse;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerResponse;
import org.apache.hadoop.yarn.server.api.records.NodeAction;
import org.apache.hadoop.yarn.server.api.records.NodeHealthStatus;
import org.apache.hadoop.yarn.server.api.records.NodeStatus;
import org.apache.hadoop.yarn.util.YarnVersionInfo;

/** Registers and heartbeats as a NodeManager does, and runs nothing. */
final class PretendNode {
  private final ResourceTracker tracker;
  private final NodeId id;
  private final RegisterNodeManagerResponse registration;
  private final Map<ContainerId, ContainerStatus> containers = new LinkedHashMap<>();
  private int responseId;

  PretendNode(ResourceTracker tracker, NodeId id) throws IOException, YarnException {
    this.tracker = tracker;
    this.id = id;
    Resource size = Resource.newInstance(Workload.NODE_MB, Workload.NODE_VCORES);
    registration = tracker.registerNodeManager(
        RegisterNodeManagerRequest.newInstance(id, 8042, size, YarnVersionInfo.getVersion(), List.of(), List.of()));
  }

  void start(ContainerId container) {
    containers.put(
        container, ContainerStatus.newInstance(container, ContainerState.RUNNING, "", ContainerExitStatus.INVALID));
  }

  void exit(ContainerId container) {
    containers.replace(
        container, ContainerStatus.newInstance(container, ContainerState.COMPLETE, "", ContainerExitStatus.SUCCESS));
  }

  void heartbeat() throws IOException, YarnException {
    NodeHealthStatus health = NodeHealthStatus.newInstance(true, "", System.currentTimeMillis());
    NodeStatus status =
        NodeStatus.newInstance(id, responseId, List.copyOf(containers.values()), List.of(), health, null, null, null);
    NodeHeartbeatResponse response = tracker.nodeHeartbeat(NodeHeartbeatRequest.newInstance(
        status, registration.getContainerTokenMasterKey(), registration.getNMTokenMasterKey(), null));
    if (response.getNodeAction() != NodeAction.NORMAL) {
      throw new YarnException(id + " was turned away: " + response.getDiagnosticsMessage());
    }
    responseId = response.getResponseId();
    containers.values().removeIf(container -> container.getState() == ContainerState.COMPLETE);
    response.getContainersToCleanup().forEach(this::exit);
  }
}
