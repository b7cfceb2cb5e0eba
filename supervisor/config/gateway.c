/* The values that set up the node's HTTPS API, and its logs. */
#include "supervisor/config/values.h"

#include "base/text.h"
#include "kube/quantity.h"

#define NO_LIMIT (INT64_C(1) << 50) /* what a negative size means to kubelet */

static int parse_tls_version(const struct value_input *in, json **out, struct err *e)
{
	static const char *const older[] = { "VersionTLS10", "VersionTLS11", "VersionTLS12", NULL };
	if (!text_is_one_of(in->text, older) && !text_equal(in->text, "VersionTLS13"))
		return err_msg(e, -EINVAL, "\"%.200s\" is not one of %s", in->text, value_tls_version.shape);
	*out = json_object_new_int(text_is_one_of(in->text, older) ? 2 : 3);
	return 0;
}

/* Only the gateway links a library that knows which there are. */
static int add_cipher_suite(const struct value_input *in, json *list, struct err *e)
{
	auto_free char *name = text_trimmed(in->text);
	if (!text_starts(name, "TLS_") || !text_consists_of(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"))
		return err_msg(e, -EINVAL,
			       "\"%.200s\" is not a name such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
			       name);
	json_push_str(list, name);
	return 0;
}

static int parse_authorization(const struct value_input *in, json **out, struct err *e)
{
	if (!text_equal(in->text, "Webhook") && !text_equal(in->text, "AlwaysAllow"))
		return err_msg(e, -EINVAL, "\"%.200s\" is not one of %s", in->text,
			       value_authorization.shape);
	*out = json_object_new_boolean(text_equal(in->text, "AlwaysAllow"));
	return 0;
}

static int parse_size(const struct value_input *in, json **out, struct err *e)
{
	int64_t bytes = 0;
	if (quantity_parse(in->text, &bytes, e) < 0 || !bytes)
		return err_msg(e, -EINVAL, "\"%.200s\" is not a size such as 10Mi or 512Ki", in->text);
	*out = json_object_new_int64(bytes < 0 || bytes > NO_LIMIT ? NO_LIMIT : bytes);
	return 0;
}

const struct value_type value_tls_version = { "VersionTLS12|VersionTLS13", json_type_string,
					      .parse = parse_tls_version };
const struct value_type value_cipher_suites = { "SUITE,...", json_type_array, .add = add_cipher_suite,
						.accumulates = true };
const struct value_type value_authorization = { "Webhook|AlwaysAllow", json_type_string,
						.parse = parse_authorization };
const struct value_type value_size = { "SIZE", json_type_string, .parse = parse_size };
