#include "supervisor/ctl/doctor.h"

#include <stdlib.h>

#include "podvisor/clock.h"
#include "proto/settings.h"
#include "supervisor/ctl/findings.h"
#include "supervisor/ctl/install.h"
#include "supervisor/ctl/join.h"

#define JOIN                                                                                                 \
	"on the control plane run kubeadm token create --print-join-command, and give its words to podvisorctl"
#define SET_CLOCK "apt install systemd-timesyncd, and timedatectl set-ntp true"
#define SKEW_DOUBT_S 5
#define SKEW_FAULT_S 300 /* by which a signer backdates a certificate */

static struct stamp stamp_of(json *probe, const char *key)
{
	return clock_format(json_int(probe, key, 0) * NS_PER_SECOND, 0);
}

static void judge_certificate(json *findings, json *probe)
{
	int64_t from_s = json_int(probe, "validFrom", 0), until_s = json_int(probe, "validUntil", 0);
	int64_t left_s = until_s - (clock_wall_s() - json_int(probe, "skewSeconds", 0));
	if (until_s && left_s < 0)
		findings_add(findings, "certificate", FINDING_FAULT, "remove the kubeconfig; then " JOIN,
			     "expired at %s", stamp_of(probe, "validUntil").text);
	else if (until_s)
		findings_add(findings, "certificate",
			     left_s < (until_s - from_s) / 10 || !settings.rotate_client ? FINDING_DOUBT
											 : FINDING_FINE,
			     settings.rotate_client ? "its renewal is overdue; podvisorctl status says why"
						    : "set rotateCertificates: true, or replace it in time",
			     "valid until %s", stamp_of(probe, "validUntil").text);
}

static void judge_clock(json *findings, json *probe)
{
	int64_t skew_s = json_int(probe, "skewSeconds", 0), size_s = llabs(skew_s);
	if (!json_key(probe, "skewSeconds"))
		findings_add(findings, "clock", FINDING_DOUBT, "mend the access to the API first",
			     "there is no API server to compare it with");
	else if (size_s <= SKEW_DOUBT_S)
		findings_add(findings, "clock", FINDING_FINE, NULL, "agrees with the API server's");
	else
		findings_add(findings, "clock", size_s > SKEW_FAULT_S ? FINDING_FAULT : FINDING_DOUBT,
			     SET_CLOCK, "%lld s %s the API server's", (long long)size_s,
			     skew_s > 0 ? "ahead of" : "behind");
}

static void examine_access(json *findings)
{
	if (settings_standalone()) {
		findings_add(findings, "api", FINDING_FINE, NULL, SETTINGS_NO_SERVER);
		return;
	}
	auto_json json *order = json_new_object();
	json_put_str(order, "errand", "probe");
	auto_json json *answer = ctl_join_errand(order);
	json *probe = json_key(answer, "result");
	if (!probe)
		findings_add(findings, "api", FINDING_FAULT,
			     file_exists(AT_FDCWD, settings.kubeconfig) ? "mend or remove that file" : JOIN,
			     "%s", json_str(answer, "error"));
	else if (json_str(probe, "api"))
		findings_add(
			findings, "api", FINDING_FAULT,
			json_flag(probe, "isAway", false)
				? "check the kubeconfig's server, the network, any proxy, and the clock"
				: "the credentials must be those of system:node:NAME, in group system:nodes",
			"%s", json_str(probe, "api"));
	else
		findings_add(findings, "api", FINDING_FINE, NULL, "the server accepts node %s",
			     settings.node_name);
	judge_certificate(findings, probe);
	judge_clock(findings, probe);
}

json *doctor_run(const struct invocation *call)
{
	json *findings = json_new_array();
	struct err e;
	install_need_root(call);
	if (install_load_settings(call, true, &e) < 0)
		findings_add(findings, "configuration", FINDING_FAULT,
			     file_exists(AT_FDCWD, INSTALL_KUBECONFIG)
				     ? "mend that; man podvisor lists the settings"
				     : JOIN,
			     "%s", e.text);
	doctor_examine_host(findings);
	examine_access(findings);
	pid_t pid = install_supervisor();
	findings_add(findings, "service", pid ? FINDING_FINE : FINDING_DOUBT,
		     "systemctl start podvisor; if it fails, journalctl -u podvisor says why",
		     pid ? "podvisor is running" : "podvisor is not running");
	return findings;
}
