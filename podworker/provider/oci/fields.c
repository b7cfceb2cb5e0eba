#include "podworker/fields.h"

const struct rules sandbox_rules = {
	.honoured = " hostNetwork os ",
	.harmless = " hostUsers=true ",
	.ignorable = " * ",
	.refused = " hostPID hostIPC shareProcessNamespace hostUsers resourceClaims ",
};

const struct rules security_rules = {
	.honoured =
		" runAsUser runAsGroup runAsNonRoot supplementalGroups supplementalGroupsPolicy capabilities"
		" readOnlyRootFilesystem allowPrivilegeEscalation windowsOptions fsGroup fsGroupChangePolicy ",
	.harmless = " privileged=false procMount=\"Default\" seccompProfile={\"type\":\"Unconfined\"}"
		    " appArmorProfile={\"type\":\"Unconfined\"} seLinuxOptions={} ",
	.ignorable = " seLinuxChangePolicy ",
};

const struct rules resources_rules = { .honoured = " limits requests " };
const struct rules limit_rules = { .honoured = " cpu memory ", .ignorable = " * " };
