// Package kindlab runs the experiments of package prove on kind clusters.
package kindlab

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/cluster"
	"probe-conformance/internal/meddler"
	"probe-conformance/internal/progress"
	"probe-conformance/internal/prove"
	"probe-conformance/internal/release"
	"probe-conformance/internal/stage"
	"probe-conformance/internal/witnessimage"
)

// Options are what a lab needs.
type Options struct {
	// Meddler is the path of that program, built for Linux. It is empty when no case has a fault.
	Meddler string
	// Dir gets a folder with each experiment's report.
	Dir         string
	ToolVersion string
	Progress    progress.Reporter
}

// Lab is an engine on which to make clusters.
type Lab struct {
	options Options
	host    *cluster.Host
	scratch string
	// meddlerImage is the name of the image in meddlerArchive.
	meddlerImage, meddlerArchive string
	// Building two node images at once would gain nothing.
	building sync.Mutex
}

// New checks its options before it starts anything.
func New(ctx context.Context, options Options) (lab *Lab, err error) {
	lab = &Lab{options: options}
	if lab.scratch, err = os.MkdirTemp("", "probe-conformance-prove-"); err != nil {
		return nil, err
	}
	if options.Meddler != "" {
		err = lab.saveMeddlerImage()
	}
	if err == nil {
		lab.host, err = cluster.OpenHost(ctx, options.Progress)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(lab.scratch))
	}
	return lab, nil
}

func (l *Lab) saveMeddlerImage() error {
	binary, err := os.ReadFile(l.options.Meddler)
	if err == nil && !slices.Equal(binary[:min(len(binary), len(elf.ELFMAG))], []byte(elf.ELFMAG)) {
		err = fmt.Errorf("%s is not a Linux program", l.options.Meddler)
	}
	if err != nil {
		return fmt.Errorf("faults need the meddler program (%w): run `make prove` in a checkout, which builds it, or name it with --meddler", err)
	}
	l.meddlerImage = fmt.Sprintf("probe-conformance.invalid/meddler:%.8x", sha256.Sum256(binary))
	l.meddlerArchive = filepath.Join(l.scratch, "meddler.tar")
	return witnessimage.Program{Path: meddler.Binary, Arch: runtime.GOARCH, Binary: binary}.Save(l.meddlerArchive, l.meddlerImage)
}

// Close is for after every bench is closed.
func (l *Lab) Close() error { return errors.Join(l.host.Close(), os.RemoveAll(l.scratch)) }

// Open implements prove.Lab.
func (l *Lab) Open(ctx context.Context, setup prove.Setup, behaviours []behaviour.Behaviour) (prove.Bench, error) {
	topologies, err := topologiesFor(behaviours)
	if err != nil {
		return nil, err
	}
	if err := l.host.CheckCapacity(ctx, topologies...); err != nil {
		return nil, err
	}
	image, err := l.nodeImage(ctx, setup.Version)
	if err != nil {
		return nil, err
	}
	var specs []cluster.Spec
	runID := stage.NewRunID()
	for _, topology := range topologies {
		spec := cluster.Spec{RunID: runID, Topology: topology, Image: image, LogDir: l.options.Dir}
		if setup.GateOff != "" {
			spec.FeatureGates = cluster.FeatureGates{setup.GateOff: false}
		}
		specs = append(specs, spec)
	}
	clusters, err := l.host.CreateAll(ctx, specs...)
	if err != nil {
		return nil, err
	}
	b := &bench{lab: l, setup: setup}
	for _, c := range clusters {
		b.clusters = append(b.clusters, &benchCluster{Cluster: c})
	}
	return b, nil
}

func (l *Lab) nodeImage(ctx context.Context, versionText string) (cluster.NodeImage, error) {
	version, err := release.Parse(versionText)
	if err != nil {
		return cluster.NodeImage{}, err
	}
	l.building.Lock()
	defer l.building.Unlock()
	return l.host.NodeImage(ctx, version, "")
}

// One worker takes 110 pods, and starts them one after another.
const podsForOneWorker = 30

func topologiesFor(behaviours []behaviour.Behaviour) ([]cluster.Topology, error) {
	pods := 0
	for _, b := range behaviours {
		pods += b.Cost.Pods
	}
	topologies := []cluster.Topology{cluster.Plain(1)}
	if pods > podsForOneWorker {
		topologies[0] = cluster.Plain(2)
	}
	if needs(behaviours, stage.Tainted) {
		var err error
		if topologies[0], err = cluster.LoadTopology(cluster.DefaultConfig); err != nil {
			return nil, err
		}
	}
	if needs(behaviours, stage.Blackholed) {
		topologies = append(topologies, topologies[0].Blackholed())
	}
	return topologies, nil
}

func needs(behaviours []behaviour.Behaviour, role stage.Role) bool {
	return slices.ContainsFunc(behaviours, func(b behaviour.Behaviour) bool { return b.Needs.Node == role })
}
