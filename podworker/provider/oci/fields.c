#include "podworker/provider/oci/oci.h"

const struct provider_fields oci_fields[] = {
	{ "spec", .honoured = " hostNetwork hostPID hostIPC shareProcessNamespace resources " },
	/* Where SELinux is on, confinement.c refuses its options; elsewhere they mean nothing. */
	{ "securityContext",
	  .honoured =
		  " runAsUser runAsGroup runAsNonRoot supplementalGroups supplementalGroupsPolicy capabilities"
		  " privileged readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile"
		  " appArmorProfile seLinuxOptions seLinuxChangePolicy sysctls windowsOptions fsGroup fsGroupChangePolicy ",
	  .harmless = " procMount=\"Default\" " }, /* Unmasked is for user namespaces */
	{ "limits",
	  .honoured = " cpu memory hugepages-64Ki hugepages-1Mi hugepages-2Mi hugepages-16Mi hugepages-32Mi"
		      " hugepages-512Mi hugepages-1Gi hugepages-2Gi hugepages-16Gi " },
	{ 0 },
};
