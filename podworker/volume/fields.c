#include "podworker/fields.h"

const struct rules mount_rules = {
	.honoured = " name mountPath readOnly recursiveReadOnly subPath subPathExpr mountPropagation ",
	.part = "volumeMount",
};
const struct rules volume_rules = {
	.honoured = " name hostPath emptyDir projected configMap secret downwardAPI ",
	.part = "volume",
};
const struct rules disk_rules = { .honoured = " sizeLimit " };
const struct rules memory_rules = { .honoured = " medium sizeLimit " };
const struct rules projection_rules = { .honoured = " serviceAccountToken configMap secret downwardAPI " };
