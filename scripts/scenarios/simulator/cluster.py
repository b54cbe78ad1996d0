"""kubernetes.json: the cluster when the alert fires, trimmed to the fields that say something."""

from collections.abc import Iterator

from .model import DAY, HOUR, Json, Release, Service
from .world import NODES, RESTART_SECONDS, Pod, World

REVISION = "deployment.kubernetes.io/revision"
EVENT_LIFETIME = HOUR


def objects(world: World) -> Iterator[Json]:
    for node in NODES:
        yield _node(world, node)
    for service in world.scenario.services:
        yield from _Workload(world, service).objects()


def _node(world: World, name: str) -> Json:
    conditions = {"MemoryPressure": "False", "DiskPressure": "False", "Ready": "True"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "uid": world.dice("uid", name).uid()},
        "spec": {},
        "status": {
            "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"},
            "conditions": [{"type": kind, "status": status} for kind, status in conditions.items()],
        },
    }


class _Workload:
    def __init__(self, world: World, service: Service) -> None:
        self.world = world
        self.service = service
        self.selector = {"app": service.name}
        self.first_revision = world.dice("revision", service.name).whole(5, 40)

    def objects(self) -> Iterator[Json]:
        yield self._deployment()
        for revision, release in enumerate(self.service.releases, self.first_revision):
            pods = [pod for pod in self.world.pods[self.service.name] if pod.release is release]
            yield self._replica_set(pods[0], revision)
            if release.time > -EVENT_LIFETIME:
                message = f"Scaled up replica set {self._set_name(pods[0])} from 0 to {len(pods)}"
                yield self._event("Deployment", self.service.name, "Normal", "ScalingReplicaSet", message, release.time)
        for pod in self.world.serving(self.service, 0):
            yield self._pod(pod)
            if pod.created > -EVENT_LIFETIME:
                message = "Readiness probe failed: connect: connection refused"
                yield self._event("Pod", pod.name, "Warning", "Unhealthy", message, pod.created + 3)
            for time in pod.oom_kills:
                message = f"Back-off restarting failed container app in pod {pod.name}"
                yield self._event("Pod", pod.name, "Warning", "BackOff", message, time + 1)

    def _deployment(self) -> Json:
        service = self.service
        revision = self.first_revision + len(service.releases) - 1
        generation = revision + 3
        counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), service.replicas)
        return {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": self._metadata(service.name, service.releases[0].time - 90 * DAY)
            | {"generation": generation, "labels": self.selector, "annotations": {REVISION: str(revision)}},
            "spec": {
                "replicas": service.replicas,
                "selector": {"matchLabels": self.selector},
                "template": self._template(service.releases[-1], {}),
            },
            "status": {
                "observedGeneration": generation,
                **counts,
                "conditions": [
                    {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                ],
            },
        }

    def _replica_set(self, pod: Pod, revision: int) -> Json:
        replicas = self.service.replicas if pod.release is self.service.releases[-1] else 0
        hashed = {"pod-template-hash": pod.template_hash}
        return {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": self._metadata(self._set_name(pod), pod.release.time)
            | {"labels": self.selector | hashed, "annotations": {REVISION: str(revision)}}
            | self._owned_by("Deployment", self.service.name),
            "spec": {
                "replicas": replicas,
                "selector": {"matchLabels": self.selector | hashed},
                "template": self._template(pod.release, hashed),
            },
            "status": {"replicas": replicas} | ({"readyReplicas": replicas} if replicas else {}),
        }

    def _pod(self, pod: Pod) -> Json:
        stamp = self.world.stamp
        starts = [pod.created + 2, *(kill + RESTART_SECONDS for kill in pod.oom_kills)]
        container: Json = {
            "name": "app",
            "ready": True,
            "restartCount": len(pod.oom_kills),
            "state": {"running": {"startedAt": stamp(starts[-1])}},
        }
        if pod.oom_kills:
            run = {"startedAt": stamp(starts[-2]), "finishedAt": stamp(pod.oom_kills[-1])}
            container["lastState"] = {"terminated": {"exitCode": 137, "reason": "OOMKilled", **run}}
        labels = self.selector | {"version": pod.release.version, "pod-template-hash": pod.template_hash}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self._metadata(pod.name, pod.created)
            | {"labels": labels}
            | self._owned_by("ReplicaSet", self._set_name(pod)),
            "spec": {"nodeName": pod.node, "containers": [self._container(pod.release)]},
            "status": {
                "phase": "Running",
                "conditions": [{"type": "Ready", "status": "True"}],
                "containerStatuses": [container],
            },
        }

    def _event(self, kind: str, name: str, severity: str, reason: str, message: str, time: int) -> Json:
        namespace = self.world.scenario.namespace
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{name}.{self.world.dice('event', name, time).hex(16)}", "namespace": namespace},
            "involvedObject": {"kind": kind, "name": name, "namespace": namespace},
            "type": severity,
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": self.world.stamp(time),
            "lastTimestamp": self.world.stamp(time),
        }

    def _template(self, release: Release, labels: dict[str, str]) -> Json:
        return {
            "metadata": {"labels": self.selector | {"version": release.version} | labels},
            "spec": {"containers": [self._container(release)]},
        }

    def _container(self, release: Release) -> Json:
        service = self.service
        limits = {"cpu": f"{service.cpu_limit * 1000:.0f}m", "memory": f"{service.memory_limit_mib}Mi"}
        env = [
            {"name": name, "value": text}
            for earlier in service.releases
            if earlier.time <= release.time
            for name, text in earlier.env.items()
        ]
        return {
            "name": "app",
            "image": f"registry.example.com/{service.name}:{release.version}",
            **({"env": env} if env else {}),
            "resources": {"limits": limits},
        }

    def _metadata(self, name: str, created: int) -> Json:
        return {
            "name": name,
            "namespace": self.world.scenario.namespace,
            "uid": self._uid(name),
            "creationTimestamp": self.world.stamp(created),
        }

    def _owned_by(self, kind: str, name: str) -> Json:
        owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": self._uid(name), "controller": True}
        return {"ownerReferences": [owner]}

    def _set_name(self, pod: Pod) -> str:
        return f"{self.service.name}-{pod.template_hash}"

    def _uid(self, name: str) -> str:
        return self.world.dice("uid", name).uid()
