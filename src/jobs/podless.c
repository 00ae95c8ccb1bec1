/* The kinds that come in a manifest beside the workloads, and make no pods of their own. */
#include "base/mem.h"
#include "jobs/operators.h"

static const struct {
	const char *group;
	const char *kinds; /* NULL for all of the group */
} podless[] = {
	/* Kubernetes itself. */
	{ "", "ConfigMap Secret Service ServiceAccount Namespace PersistentVolume PersistentVolumeClaim "
	      "Endpoints "
	      "LimitRange ResourceQuota PodTemplate Node Event Binding" },
	{ "apps", "ControllerRevision DaemonSet" },
	{ "extensions", "Ingress NetworkPolicy PodSecurityPolicy" },
	{ "admissionregistration.k8s.io" },
	{ "apiextensions.k8s.io" },
	{ "apiregistration.k8s.io" },
	{ "autoscaling" },
	{ "certificates.k8s.io" },
	{ "coordination.k8s.io" },
	{ "discovery.k8s.io" },
	{ "events.k8s.io" },
	{ "flowcontrol.apiserver.k8s.io" },
	{ "networking.k8s.io" },
	{ "node.k8s.io" },
	{ "policy" },
	{ "rbac.authorization.k8s.io" },
	{ "resource.k8s.io" },
	{ "scheduling.k8s.io" },
	{ "storage.k8s.io" },

	/* Scheduling, and what jobs refer to. */
	{ "argoproj.io",
	  "WorkflowTemplate ClusterWorkflowTemplate AnalysisTemplate ClusterAnalysisTemplate AppProject" },
	{ "autoscaling.k8s.io", "VerticalPodAutoscaler" },
	{ "config.karmada.io" },
	{ "config.koordinator.sh" },
	{ "flink.apache.org", "FlinkStateSnapshot" },
	{ "karpenter.k8s.aws" },
	{ "karpenter.sh" },
	{ "keda.sh", "ScaledObject TriggerAuthentication ClusterTriggerAuthentication" },
	{ "kubeflow.org", "PodDefault" },
	{ "kueue.x-k8s.io" },
	{ "policy.karmada.io" },
	{ "resource.nvidia.com", "ComputeDomain" },
	{ "scheduling.run.ai" },
	{ "scheduling.sigs.k8s.io" },
	{ "scheduling.volcano.sh" },
	{ "scheduling.x-k8s.io" },
	{ "serving.knative.dev", "Route DomainMapping" },
	{ "serving.kserve.io", "ServingRuntime ClusterServingRuntime ClusterStorageContainer TrainedModel" },
	{ "slo.koordinator.sh" },
	{ "tekton.dev", "Task ClusterTask Pipeline StepAction" },
	{ "topology.volcano.sh" },
	{ "trainer.kubeflow.org", "TrainingRuntime ClusterTrainingRuntime" },

	/* Networks. */
	{ "cilium.io" },
	{ "cloud.google.com", "BackendConfig ComputeClass" },
	{ "configuration.konghq.com" },
	{ "crd.projectcalico.org" },
	{ "elbv2.k8s.aws" },
	{ "externaldns.k8s.io" },
	{ "gateway.envoyproxy.io" },
	{ "gateway.networking.k8s.io" },
	{ "getambassador.io" },
	{ "inference.networking.k8s.io" },
	{ "inference.networking.x-k8s.io" },
	{ "k8s.cni.cncf.io" },
	{ "k8s.nginx.org" },
	{ "linkerd.io" },
	{ "metallb.io" },
	{ "multicluster.x-k8s.io" },
	{ "networking.gke.io" },
	{ "networking.istio.io" },
	{ "policy.linkerd.io" },
	{ "projectcalico.org" },
	{ "projectcontour.io" },
	{ "route.openshift.io" },
	{ "security.istio.io" },
	{ "telemetry.istio.io" },
	{ "traefik.containo.us" },
	{ "traefik.io" },

	/* Monitoring, secrets, policies and storage. */
	{ "bitnami.com", "SealedSecret" },
	{ "cert-manager.io" },
	{ "constraints.gatekeeper.sh" },
	{ "external-secrets.io" },
	{ "grafana.integreatly.org", "GrafanaDashboard GrafanaDatasource GrafanaFolder" },
	{ "image.openshift.io" },
	{ "kustomize.config.k8s.io" },
	{ "kyverno.io" },
	{ "monitoring.coreos.com",
	  "ServiceMonitor PodMonitor PrometheusRule Probe ScrapeConfig AlertmanagerConfig" },
	{ "monitoring.googleapis.com", "PodMonitoring ClusterPodMonitoring Rules ClusterRules" },
	{ "operator.victoriametrics.com", "VMServiceScrape VMPodScrape VMRule VMProbe" },
	{ "secrets-store.csi.x-k8s.io" },
	{ "secrets.hashicorp.com" },
	{ "security.openshift.io" },
	{ "snapshot.storage.k8s.io" },
	{ "templates.gatekeeper.sh" },
};

bool is_podless(struct str group, const char *kind)
{
	for (size_t i = 0; i < ARRAY_LEN(podless); i++) {
		struct str rest = str_of(podless[i].kinds), word;

		if (!str_is(group, podless[i].group))
			continue;
		while (str_word(&rest, &word))
			if (str_is(word, kind))
				return true;
		return !podless[i].kinds;
	}
	return false;
}
