package report

import (
	"slices"
	"strings"
)

// Stack is what a run was asked to make its kind clusters of. What is empty was left to the default.
type Stack struct {
	Engine     string `json:"engine,omitempty"`
	Runtime    string `json:"runtime,omitempty"`
	OCIRuntime string `json:"ociRuntime,omitempty"`
	// AddOns are divided by commas.
	AddOns string `json:"addOns,omitempty"`
}

// Flags are those that ask for the stack.
func (s Stack) Flags() (flags []string) {
	for _, flag := range [][]string{{"--engine", s.Engine}, {"--runtime", s.Runtime}, {"--oci-runtime", s.OCIRuntime}, {"--add-ons", s.AddOns}} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	return flags
}

// Names lists all that was chosen.
func (s Stack) Names() []string {
	return slices.DeleteFunc(append([]string{s.Engine, s.Runtime, s.OCIRuntime}, s.AddOnNames()...), func(name string) bool { return name == "" })
}

// AddOnNames lists the add-ons.
func (s Stack) AddOnNames() []string {
	return strings.FieldsFunc(s.AddOns, func(r rune) bool { return r == ',' || r == ' ' })
}

// Components are what a kind cluster was seen to run, as its engine and a worker tell it.
type Components struct {
	Engine     string `json:"engine"`
	Runtime    string `json:"runtime"`
	OCIRuntime string `json:"ociRuntime"`
	// Network is the name in the CNI config, and its plugins.
	Network   string `json:"network"`
	ProxyMode string `json:"proxyMode"`
}

func (c Components) String() string {
	if c == (Components{}) {
		return ""
	}
	return "engine " + c.Engine + ", runtime " + c.Runtime + " with " + c.OCIRuntime + ", network " + c.Network + ", proxy mode " + c.ProxyMode
}

// Components are those of the run's first cluster. Any other is made in the same way.
func (r *Report) Components() Components {
	if len(r.Clusters) == 0 {
		return Components{}
	}
	return r.Clusters[0].Components
}
