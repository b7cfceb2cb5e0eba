/*
 * admission.h - how a new pod gets room on the node
 *
 * CLAIM is {pod}, the manifest. VERDICT is {} if the pod is admitted, else
 * {reason, message}. It may take a while, and is asked for again on reconnection.
 *
 * A worker claims before it saves its first record or publishes a status. So a pod
 * with either has been judged, and never asks again. The records are also all that
 * is stored of claims: a pod holds its room from its first record until the "phase"
 * in that is final or its directory is gone, and the nodeworker looks there itself.
 */
#pragma once
