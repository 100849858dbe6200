package manifest

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// workloadGroups has the kinds that keep pods running, with every API group that has
// served them. Jobs are not among them: their pods end by themselves.
var workloadGroups = map[string][]string{
	"Pod":                   {""},
	"ReplicationController": {""},
	"Deployment":            {"apps", "extensions"},
	"DaemonSet":             {"apps", "extensions"},
	"ReplicaSet":            {"apps", "extensions"},
	"StatefulSet":           {"apps"},
	"Rollout":               {"argoproj.io"},
	"DeploymentConfig":      {"apps.openshift.io", ""},
}

// TemplatePath returns the path of a workload's pod template, and false for other
// objects. A Pod is its own template.
func (o *Object) TemplatePath() (Path, bool) {
	groups, known := workloadGroups[o.Kind]
	switch {
	case !known, o.Group != "" && !slices.Contains(groups, o.Group):
		return nil, false
	case o.Kind == "Pod":
		return nil, true
	default:
		return Path{"spec", "template"}, true
	}
}

// Controller returns the kind and name of the object that manages this one, if any does.
func (o *Object) Controller() (kind, name string) {
	if owners := lookup(o.node, "metadata", "ownerReferences"); is(owners, yaml.SequenceNode) {
		for _, owner := range owners.Content {
			if scalar(owner, "controller") == "true" {
				return scalar(owner, "kind"), scalar(owner, "name")
			}
		}
	}
	return "", ""
}

// ManagedByWorkload reports whether the object is a copy that a workload made of its template.
func (o *Object) ManagedByWorkload() bool {
	kind, _ := o.Controller()
	return workloadGroups[kind] != nil
}
