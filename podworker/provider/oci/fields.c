#include "podworker/fields.h"

const struct rules sandbox_rules = {
	.honoured = " hostNetwork ",
	.harmless = " hostUsers=true os={\"name\":\"linux\"} ",
	.ignorable = " * ",
	.refused = " hostPID hostIPC shareProcessNamespace hostUsers os resourceClaims ",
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
