/*
 * control.h - what podvisorctl asks the supervisor, and what it is told
 *
 * A COMMAND is {command, ...}, under a key that is random for each run of the
 * client. Its ANSWER has the same key and is {result}, or {error, cause} with
 * one of the causes below. After a broken connection, send the same again.
 *
 * Results are what `podvisorctl -o json` prints: keys may be added, and none may
 * go or change its meaning. Every key is always there, null if it has no value.
 * Times are RFC 3339. A POD is a UID, NAMESPACE/NAME, or a name that only one has.
 *
 *	ps               [Pod], by namespace and name
 *	tree             {supervisor: Process, roles: [Process], pods: [Pod with Detail]}
 *	inspect {pod}    Pod with Detail, and {transitions: [Entry]}, the oldest first
 *	restart {target} {target, previousPid, pid}, once the successor is in charge.
 *	                 The target is a role's name or "supervisor", else a POD. pid is
 *	                 null if the pod has finished, and so needs no worker.
 *	events {run?, after?, wait?}
 *	                 {run, serial, missed, entries: [Entry]}: the entries that follow
 *	                 `after`, or all that are kept if `run` is not this supervisor's.
 *	                 Pass run and serial back. With `wait`, not before there is one.
 *	upgrade          {from, to, replaced}: the versions, and how many processes were
 *	                 replaced, once all are. The connection breaks on the way.
 *	status           {node, version, state, uptimeSeconds, healthy, problems: [text],
 *	                  api: {connected, error}, watch: {count, failing, synced, ageSeconds},
 *	                  patcher: {backlog, oldestSeconds, leaseAgeSeconds},
 *	                  standalone, staticPods: {path, count, faults: [text]},
 *	                  pods: {total, byState: {STATE: count}}, roles: [Process]}
 *	                 state is Running, Upgrading or Stopping. api, watch and patcher
 *	                 are null if the role that knows does not answer within a second,
 *	                 and so is staticPods, also if there is no such path.
 *
 * A manager answers these differently. An OBJECT is CONTROLLER/NAMESPACE/NAME, any end of that, or a UID.
 *
 *	ps {after?}      {objects: [Object], next}: some of them. Unless next is null, pass it as
 *	                 `after` for more. podvisorctl joins and sorts the pages.
 *	tree             {supervisor, roles, controllers: [Controller with {workers: [Object]}]},
 *	                 of the live workers
 *	inspect {pod}    Object, and {apiVersion, kind, detail, transitions}
 *	status           a node's without node, standalone, staticPods and pods, and with {manager,
 *	                 leading, election: {lease, identity, holder}, controllers: [Controller]}
 *
 * These are for the gateway, and for `logs` and `exec`. They are no promise to users.
 *
 *	sight {pod, uid?}
 *	                 a Sighting (sighting.h), with `gone`: the pod is no more, and only its end is awaited
 *	sight-all {after?}
 *	                 {sightings: [Sighting], next}: some pods, in the order of their UIDs. Unless
 *	                 next is null, pass it as `after` for more.
 *	roles            [Process], at once
 *	config           what is in force of a KubeletConfiguration
 *	metrics          {pods: {STATE: count}, podStarts: Histogram, workerRestarts,
 *	                  roles: [{role, restarts, answers}], watches, watchResyncs, watchFailures,
 *	                  patches: Histogram, patchFailures, patchBacklog}; see base/histogram.h.
 *	                 The last six are missing if their role does not answer within a second.
 *
 *	Process  {role, pid, state, restarts, crashLooping, memoryBytes, lastDeath: {time, pid, reason}}
 *	         state is Starting, Running, Unresponsive, Stopping, BackOff or Exited.
 *	Pod      {namespace, name, uid, state, stateSince, stateSeconds, deleting, static, warning,
 *	          workerPid, workerState, workerRestarts, workerCrashLooping, workerMemoryBytes,
 *	          workerLastDeath}. state is "Unknown" until a worker has named one, and
 *	         warning is the last {time, reason, message} since the last transition, or
 *	         else why a container is held up, with a null time.
 *	Detail   {phase, ready, logDirectory, keeperPid, podIPs: [text],
 *	          provider, cgroup, networkNamespace, onHostNetwork,
 *	          volumes: [{name, kind, path, ready}],
 *	          containers: [{name, kind, image, state, reason, exitCode, pid, restartCount, id}]}
 *	         Its keys are missing until a worker has reported them. ready: all its containers are.
 *	         cgroup holds one for each instance id. networkNamespace is a path, and null if the pod
 *	         has none of its own, or not yet.
 *	Object   a Pod without static, and with {controller, rest, wakeInSeconds}. rest is Completed or
 *	         Sleeping while it needs no process. workerState may also be Queued.
 *	Controller {name, program, apiVersion, kind, state, waitsFor, objects, byState: {STATE: count},
 *	          liveWorkers, queuedWorkers, maxWorkers}. state is Waiting, Standby or Running.
 *	Entry    {time, kind, namespace, name, uid, container, role, pid, from, to, reason}
 *	         kind is "pod", "container" or "process". Of a manager's objects, it is "object" in the
 *	         place of "pod", and there is `controller`.
 */
#pragma once

/* The reason of an object's first transition, unless it has been on this node before. */
#define CONTROL_NEW "new on this node"

#define CONTROL_NOT_FOUND "notFound" /* no such pod or role */
#define CONTROL_INVALID "invalid"    /* an unknown command, or a name that several pods have */
#define CONTROL_FAILED "failed"      /* it cannot be done now, or was tried in vain */
