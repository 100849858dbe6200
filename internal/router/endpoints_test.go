package router

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestPlan(t *testing.T) {
	type conditions = discoveryv1.EndpointConditions
	type all = []*discoveryv1.EndpointSlice
	a := func(c conditions) *discoveryv1.EndpointSlice {
		return sliceOf("a", netip.MustParseAddrPort("10.0.0.1:80"), c)
	}
	b := sliceOf("b", netip.MustParseAddrPort("10.0.0.2:81"), ready)
	edited := func(change func(*discoveryv1.EndpointSlice)) *discoveryv1.EndpointSlice {
		slice := a(ready)
		change(slice)
		return slice
	}
	const aDrains = "a_10.0.0.1:80=drain b_10.0.0.2:81=ready"
	for name, c := range map[string]struct {
		slices all
		want   string
	}{
		"a named port with two numbers": {all{a(ready), b}, "a_10.0.0.1:80=ready b_10.0.0.2:81=ready"},
		"no conditions means ready":     {all{a(conditions{})}, "a_10.0.0.1:80=ready"},
		"published though unready":      {all{a(conditions{Ready: new(true), Serving: new(false)}), b}, aDrains},
		"held ready":                    {all{a(conditions{Ready: new(true), Serving: new(true), Terminating: new(true)}), b}, aDrains},
		"withdrawn":                     {all{a(conditions{Ready: new(false), Serving: new(true)}), b}, aDrains},
		"moving between slices":         {all{a(ready), a(leaving), a(ready), b}, aDrains},
		"the last resort":               {all{a(leaving)}, "a_10.0.0.1:80=ready"},
		"no last resort":                {all{a(stopped)}, "a_10.0.0.1:80=drain"},
		"another family":                {all{edited(func(s *discoveryv1.EndpointSlice) { s.AddressType = discoveryv1.AddressTypeIPv6 })}, ""},
		"another port":                  {all{edited(func(s *discoveryv1.EndpointSlice) { s.Ports[0].Name = nil })}, ""},
		"no port number":                {all{edited(func(s *discoveryv1.EndpointSlice) { s.Ports[0].Port = nil })}, ""},
		"no address":                    {all{edited(func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].Addresses = nil })}, ""},
		"a name that is no pod's":       {all{edited(func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].TargetRef.Name = "a; help" })}, "10.0.0.1:80=ready"},
	} {
		var got []string
		for id, target := range plan(c.slices, discoveryv1.AddressTypeIPv4, []Backend{{Port: "http"}}) {
			got = append(got, fmt.Sprint(id.Name, "=", target.state))
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
