// Package services wires one host's services together, and starts them in the order that recovery needs.
// It has no logic of its own. Front ends take what they use from All.
package services

import (
	"context"

	"github.com/jonboulle/clockwork"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/sandbox"
	"emberbox/sandbox/compare"
	"emberbox/sandbox/create"
	"emberbox/sandbox/names"
	"emberbox/sandbox/policy"
	"emberbox/sandbox/ports"
	"emberbox/sandbox/process"
	"emberbox/sandbox/propose"
	"emberbox/sandbox/quota"
	"emberbox/sandbox/repo"
	"emberbox/sandbox/run"
	"emberbox/sandbox/snapshot"
	"emberbox/sandbox/space"
	"emberbox/sandbox/timers"
	"emberbox/sandbox/tokens"
	"emberbox/sandbox/transfer"
	"emberbox/sandbox/try"
	"emberbox/sandbox/upkeep"
	"emberbox/sandbox/usage"
	"emberbox/secrets/keyring"
	"emberbox/secrets/vault"
	"emberbox/template"
	"emberbox/template/announced"
	"emberbox/template/tags"
	"emberbox/vm"
	"emberbox/webhook"
)

// Config is what the services work with.
type Config struct {
	DB       *db.DB
	Accounts *accounts.Service
	Host     *vm.Host
	// BaseDisk is the path, in the store, of the base template's disk.
	BaseDisk string
	Vault    *vault.Vault
	Egress   egress.Settings
	Building template.Building
	Clock    clockwork.Clock
	// Fleet is nil on one machine.
	Fleet *Fleet
}

// All is one host's services.
type All struct {
	Jobs       *jobs.Runner
	Accounts   *accounts.Service
	History    *history.Feed
	Quotas     *quota.Service
	Space      *space.Surveyor
	Tokens     *tokens.Signer
	Secrets    *keyring.Service
	Webhooks   *webhook.Service
	Templates  *template.Service
	Tags       *tags.Service
	Announced  *announced.Service
	Sandboxes  *sandbox.Service
	Reconciler *sandbox.Reconciler
	Names      *names.Service
	Policies   *policy.Service
	Proposals  *propose.Service
	Repos      *repo.Service
	Snapshots  *snapshot.Service
	Processes  *process.Service
	Runs       *run.Service
	Ports      *ports.Service
	Usage      *usage.Service
	Creator    *create.Service
	Compare    *compare.Service
	Tries      *try.Service
	Transfer   *transfer.Service
	Upkeep     *upkeep.Service
	Timers     *timers.Service
	Cluster    Cluster

	egress *egress.Egress
}

// Start recovers from however the last server ended, and serves until life is done.
func Start(life context.Context, config Config) (*All, error) {
	if config.Fleet == nil {
		config.Fleet = &noFleet
	}
	all := &All{Jobs: jobs.New(life, config.Clock), Accounts: config.Accounts}
	if err := all.wireFoundation(life, config); err != nil {
		return nil, err
	}
	if err := all.wireFeatures(life, config); err != nil {
		return nil, err
	}
	all.setHooks()
	// A recovery that has begun is finished, even if the server is told to stop.
	if err := all.recover(context.WithoutCancel(life), config); err != nil {
		return nil, err
	}
	if err := config.Fleet.Join(life); err != nil {
		return nil, err
	}
	all.run(life)
	return all, nil
}

// Wait returns when the services' own work has ended, after their life is done.
func (all *All) Wait() {
	all.Jobs.Wait()
	all.flushNetworkLog()
}

func (all *All) flushNetworkLog() { jobs.LogFailure(all.egress.Log.Flush(), "store the network log") }

// wireFoundation makes the services that need no sandbox, and the sandboxes' own.
func (all *All) wireFoundation(life context.Context, c Config) (err error) {
	all.History = history.New(c.DB, c.Accounts, c.Fleet.Tell)
	all.Quotas = quota.New(c.DB)
	if all.Tokens, err = tokens.New(life, c.Vault, c.Accounts); err != nil {
		return err
	}
	if all.egress, err = egress.New(life, c.Egress, c.DB, c.Vault); err != nil {
		return err
	}
	c.Host.Trust = all.egress.Trust()
	all.Secrets = keyring.New(keyring.Config{DB: c.DB, Vault: c.Vault, Feed: all.History, FlushLog: all.flushNetworkLog})
	all.Webhooks = webhook.New(webhook.Config{
		DB: c.DB, Vault: c.Vault, Feed: all.History, Jobs: all.Jobs,
		Dial: all.egress.Dial, Roots: all.egress.Roots(), IsLeader: c.Fleet.IsLeader,
	})
	all.Templates = template.New(template.Config{
		DB: c.DB, Host: c.Host, Egress: all.egress, Secrets: all.Secrets, Feed: all.History, Jobs: all.Jobs,
		BaseDisk: c.BaseDisk, Building: c.Building, Peers: c.Fleet.Templates, Snapshots: templateSnapshots{all},
	})
	all.Tags = tags.New(all.Templates)
	all.Announced = announced.New(announced.Config{Jobs: all.Jobs, Templates: all.Templates, Tags: all.Tags})
	all.Sandboxes = sandbox.New(sandbox.Config{
		DB: c.DB, Accounts: c.Accounts, Host: c.Host, Egress: all.egress, Feed: all.History, Jobs: all.Jobs,
		Quotas: all.Quotas, Ownership: c.Fleet.Ownership,
	})
	all.Reconciler = sandbox.NewReconciler(all.Sandboxes)
	return nil
}

func (all *All) wireFeatures(life context.Context, c Config) (err error) {
	store := c.Host.Store
	all.Policies = policy.New(policy.Config{
		DB: c.DB, Egress: all.egress, Feed: all.History, Jobs: all.Jobs,
		Secrets: all.Secrets, Sandboxes: all.Sandboxes, Peers: c.Fleet.Policies,
	})
	all.Names = names.New(c.DB)
	all.Proposals = propose.New(all.Sandboxes, all.Policies)
	all.Repos = repo.New(all.Sandboxes)
	all.Snapshots = snapshot.New(snapshot.Config{
		DB: c.DB, Accounts: c.Accounts, Store: store, Feed: all.History, Jobs: all.Jobs,
		Quotas: all.Quotas, Sandboxes: all.Sandboxes, Peers: c.Fleet.Snapshots,
	})
	all.Processes = process.New(process.Config{
		DB: c.DB, Store: store, Feed: all.History, Jobs: all.Jobs, Sandboxes: all.Sandboxes,
	})
	all.Runs = run.New(run.Config{
		DB: c.DB, Store: store, Feed: all.History, Jobs: all.Jobs, Sandboxes: all.Sandboxes, Processes: all.Processes,
	})
	all.Usage = usage.New(usage.Config{DB: c.DB, Store: store, Jobs: all.Jobs, Sandboxes: all.Sandboxes})
	all.Space = space.New(c.DB, store, all.Jobs)
	all.Ports, err = ports.New(life, ports.Config{
		DB: c.DB, Feed: all.History, Jobs: all.Jobs, Sandboxes: all.Sandboxes, Tokens: all.Tokens,
	})
	if err != nil {
		return err
	}
	all.Creator = create.New(create.Config{
		DB: c.DB, Accounts: c.Accounts, Store: store, Jobs: all.Jobs,
		Sandboxes: all.Sandboxes, Snapshots: all.Snapshots, Policies: all.Policies, Templates: all.Templates, Repos: all.Repos,
		Ports: all.Ports,
	})
	all.Compare = compare.New(compare.Config{
		DB: c.DB, Host: c.Host, Sandboxes: all.Sandboxes, Snapshots: all.Snapshots, Processes: all.Processes,
	})
	all.Tries = try.New(try.Config{
		DB: c.DB, Feed: all.History, Jobs: all.Jobs, Sandboxes: all.Sandboxes, Snapshots: all.Snapshots,
		Creator: all.Creator, Processes: all.Processes, Runs: all.Runs, Compare: all.Compare, IsLeader: c.Fleet.IsLeader,
		Delete: func(ctx context.Context, actor core.Actor, id string) error {
			return all.Cluster.Do(ctx, actor, core.DeleteTask, id)
		},
	})
	all.Transfer = transfer.New(transfer.Config{
		DB: c.DB, Host: c.Host, Egress: all.egress, Feed: all.History, Jobs: all.Jobs,
		Sandboxes: all.Sandboxes, Snapshots: all.Snapshots, Policies: all.Policies, Quotas: all.Quotas,
	})
	all.Upkeep = upkeep.New(upkeep.Config{
		DB: c.DB, Accounts: c.Accounts, Host: c.Host, Jobs: all.Jobs,
		Sandboxes: all.Sandboxes, Reconciler: all.Reconciler, Templates: all.Templates,
	})
	all.Timers = timers.New(timers.Config{
		DB: c.DB, Jobs: all.Jobs, Sandboxes: all.Sandboxes, Snapshots: all.Snapshots, IsLeader: c.Fleet.IsLeader,
	})
	return nil
}

func (all *All) setHooks() {
	all.Accounts.OnEvent = func() { all.History.Announce("") }
	all.egress.Log.OnStored = history.NewRefusals(all.History).Note
	all.Secrets.OnChange = all.Policies.ApplySecret
	all.Sandboxes.Hooks = sandbox.Hooks{
		// A process is started with the policy's variables, and is not to be supervised if its run has been cancelled.
		Start: []sandbox.StartHook{
			all.Policies.Start, all.Runs.Adopt, all.Processes.Adopt, all.Tries.Adopt, all.Usage.Start, all.Timers.Start,
		},
		Pause: []func(context.Context, string) error{all.Processes.SyncLogs},
		Clear: []func(string){all.Ports.Forget, all.Processes.ForgetSandbox},

		FinishStart: all.Creator.FinishStart,
		Progress:    all.Creator.Progress,
	}
}

func (all *All) recover(ctx context.Context, c Config) (err error) {
	if err := all.Secrets.NotePrefixes(ctx); err != nil {
		return err
	}
	if err := c.Host.Adopt(ctx); err != nil {
		return err
	}
	if all.Cluster, err = c.Fleet.Prepare(ctx, all); err != nil {
		return err
	}
	// The old builds end first, since a create that the reconciler goes on with may start a new one.
	if err := all.Templates.Recover(ctx); err != nil {
		return err
	}
	return all.Reconciler.Recover(ctx)
}

// run starts all the work that nobody asks for.
func (all *All) run(life context.Context) {
	all.Jobs.Go(func() { jobs.LogFailure(all.Reconciler.Revive(life, core.ByServerStart), "resume sandboxes") })
	all.Jobs.Go(func() { all.Accounts.Run(life) })
	all.Jobs.Go(func() { all.egress.Log.Run(life) })
	all.Reconciler.Run()
	all.Upkeep.Run()
	all.Timers.Run()
	all.Usage.Run()
	all.Space.Run()
	all.Templates.Run()
	all.Tries.RecordEnds()
	all.Webhooks.Run()
}
