#include "gateway/usage/exposition.h"

#include <inttypes.h>
#include <string.h>

void exposition_head(struct buf *out, const char *name, const char *type, const char *help)
{
	buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_decimal(struct buf *out, int64_t value, int decimals)
{
	int64_t one = 1;
	for (; decimals && value % 10 == 0; decimals--)
		value /= 10;
	for (int i = 0; i < decimals; i++)
		one *= 10;
	buf_printf(out, "%" PRId64, value / one);
	if (decimals)
		buf_printf(out, ".%0*" PRId64, decimals, value % one);
}

static void put_escaped(struct buf *out, const char *text)
{
	for (size_t plain; text[plain = strcspn(text, "\\\"\n")]; text += plain + 1)
		buf_printf(out, "%.*s\\%c", (int)plain, text, text[plain] == '\n' ? 'n' : text[plain]);
	buf_puts(out, text);
}

void exposition_sample(struct buf *out, const char *name, struct sample sample)
{
	bool has_labels = false;
	buf_puts(out, name);
	for (size_t i = 0; i < COUNT(sample.labels); i++) {
		if (!sample.labels[i][1])
			continue;
		buf_printf(out, "%c%s=\"", has_labels ? ',' : '{', sample.labels[i][0]);
		put_escaped(out, sample.labels[i][1]);
		buf_puts(out, "\"");
		has_labels = true;
	}
	buf_puts(out, has_labels ? "} " : " ");
	put_decimal(out, sample.value, sample.decimals);
	if (sample.wall_ms)
		buf_printf(out, " %" PRId64, sample.wall_ms);
	buf_puts(out, "\n");
}

void exposition_histogram(struct buf *out, const char *name, json *histogram)
{
	auto_free char *bucket_name = xasprintf("%s_bucket", name);
	auto_free char *sum_name = xasprintf("%s_sum", name), *count_name = xasprintf("%s_count", name);
	int64_t count = json_int(histogram, "count", 0);
	json_each(json_key(histogram, "buckets"), bucket) {
		auto_buf struct buf bound = { 0 };
		put_decimal(&bound, json_int(bucket, "upToMs", 0), 3);
		exposition_sample(
			out, bucket_name,
			(struct sample){ { { "le", bound.data } }, .value = json_int(bucket, "count", 0) });
	}
	exposition_sample(out, bucket_name, (struct sample){ { { "le", "+Inf" } }, .value = count });
	exposition_sample(out, sum_name,
			  (struct sample){ .value = json_int(histogram, "sumMs", 0), .decimals = 3 });
	exposition_sample(out, count_name, (struct sample){ .value = count });
}
