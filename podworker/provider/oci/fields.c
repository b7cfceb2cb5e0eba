#include "podworker/fields.h"

const struct rules sandbox_rules = {
	.honoured = " hostNetwork hostPID hostIPC shareProcessNamespace resources os ",
	.harmless = " hostUsers=true ",
	.ignorable = " * ",
	.refused = " hostUsers resourceClaims ",
};

/* Where SELinux is on, confinement.c refuses its options; elsewhere they mean nothing. */
const struct rules security_rules = {
	.honoured =
		" runAsUser runAsGroup runAsNonRoot supplementalGroups supplementalGroupsPolicy capabilities"
		" privileged readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile"
		" appArmorProfile seLinuxOptions seLinuxChangePolicy sysctls windowsOptions fsGroup fsGroupChangePolicy ",
	.harmless = " procMount=\"Default\" ", /* Unmasked is for user namespaces */
};

const struct rules resources_rules = { .honoured = " limits requests " };
const struct rules limit_rules = {
	.honoured = " cpu memory hugepages-64Ki hugepages-1Mi hugepages-2Mi hugepages-16Mi hugepages-32Mi"
		    " hugepages-512Mi hugepages-1Gi hugepages-2Gi hugepages-16Gi ",
	.ignorable = " * ",
};
