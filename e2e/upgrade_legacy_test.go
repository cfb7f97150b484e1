package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"
)

// legacy is what an earlier release has made. Its client calls that release.
type legacy struct {
	client
	// work is a running sandbox that has a little of everything. Keepsakes may add to it, and their checks leave it running.
	work box
	// snapshot and export are of work as it was earlier. Its witness then held atSnapshot, and now holds atUpgrade.
	snapshot snapshot
	export   string
	// secret is bound to work's $KEY, and has the value key.
	secret secret
	key    string

	checks []check
}

// The words that witnesses hold.
const atSnapshot, atUpgrade = "at-the-snapshot", "at-the-upgrade"

// check looks at a keepsake with a client of today's code. It runs once on each server that has inherited the legacy.
type check func(now client)

// makeLegacy has a server, which is an earlier release, make all the keepsakes.
func makeLegacy(t *testing.T, s *server) *legacy {
	old := &legacy{client: s.client(t), export: filepath.Join(t.TempDir(), "old.emberbox")}
	old.work, old.secret, old.key = old.brokered(object{
		"name": "work", "metadata": object{"made": "long ago"}, "env_vars": object{"PLAIN": "1"}, "agent": shellAgent,
		"network": rules{AllowOut: []string{"good.test", "extra.test"}},
	})
	authority, err := os.ReadFile(s.caFile)
	must(t, err)
	old.work.Call("POST", files("/world.crt"), string(authority)).Is(200)
	old.work.startWitness()
	old.work.remember(atSnapshot)
	old.snapshot = old.work.snapshot(object{"name": "earlier"})
	s.bareOperator(t).Run("export", old.work.ID, old.export)
	old.work.remember(atUpgrade)
	for _, k := range keepsakes {
		old.checks = append(old.checks, k.make(old))
	}
	return old
}

// check runs every keepsake's check on a server of today's code.
func (old *legacy) check(t *testing.T, s *server) {
	for _, b := range s.client(t).list("") {
		if b.Status != "paused" {
			s.client(t).reach(b).awaitActive()
		}
	}
	for i, k := range keepsakes {
		t.Run(k.name, func(t *testing.T) { old.checks[i](s.client(t)) })
	}
	if aside, _ := os.ReadDir(s.storePath("set-aside")); len(aside) > 0 {
		t.Errorf("today's code does not know %v", aside)
	}
}

// checkExport imports the export into a server of today's code.
func (old *legacy) checkExport(t *testing.T, s *server) {
	cli := s.bareOperator(t)
	imported := s.client(t).own(jsonOf[box](cli, "import", old.export, "--name", "imported", "--secret", "KEY="+old.secret.Name))
	imported.resume()
	old.checkIsWork(imported, atSnapshot)
	imported.restart()
	imported.expect(whoAndWhere, superserveRoot)
}

// reach returns a sandbox as this client's server has it, with the access token that it had before.
func (c client) reach(b box) box {
	b.client = c.with("X-Access-Token", b.Token).with("X-Superserve-Sandbox-Id", b.ID)
	return b
}

// witnessScript holds a word in its memory alone. It answers each line with that word,
// or calls out with the $KEY that it started with.
const witnessScript = `while read -r verb word; do
	case $verb in keep) kept=$word;; call) curl -s ` + withKey + `https://good.test/$word >/dev/null;; esac
	echo "$word: $kept"
done`

func (b box) startWitness() { b.start("witness", witnessScript, object{"stdin": true}) }

func (b box) tellWitness(verb, word, answer string) {
	b.T.Helper()
	b.Call("POST", b.processPath("witness", "/stdin"), verb+" "+word+"\n").Is(204)
	b.awaitLog("witness", word+": "+answer)
}

// remember puts a word in the witness's memory, and on the disk.
func (b box) remember(word string) {
	b.T.Helper()
	b.tellWitness("keep", word, word)
	b.Call("POST", files("/workspace/word"), word).Is(200)
}

// recalls checks that the witness and the disk both have a word,
// and so that the guest has never booted since, and still has its old agent.
func (b box) recalls(word string) {
	b.T.Helper()
	if boots := b.get().DiskBoots; boots > 0 {
		b.T.Fatalf("%s has lost its memory", b.Name)
	}
	b.tellWitness("say", uuid.NewString(), word)
	b.Call("GET", files("/workspace/word"), nil).Says(200, word)
}

// pinned has curl in work trust the hosts' own authority and no other, so that it fails where TLS is intercepted.
const pinned = "--cacert /world.crt --capath /nowhere "

// checkIsWork checks that a sandbox is the legacy's work, or a copy of it, at the time when it held a word.
func (old *legacy) checkIsWork(b box, word string) {
	b.T.Helper()
	b.recalls(word)
	b.expect("echo $PLAIN", "1")

	// The release's default for a new port was public.
	if access := b.publish(object{"port": 4000}).Access; access != "private" {
		b.T.Errorf("a new port of %s is %s", b.Name, access)
	}

	// A process that has run all along still gets the real key for its stand-in, and trusts the broker's authority.
	path := uuid.NewString()
	b.tellWitness("call", path, word)
	sharedWorld(b.T).gotKey(b.T, "/"+path, old.key)

	// Bare names have become raw rules, under which TLS still passes untouched.
	if got := b.get().Network.AllowOut; !slices.Equal(got, []string{"tcp://good.test", "tcp://extra.test"}) {
		b.T.Errorf("the rules of %s have become %q", b.Name, got)
	}
	b.fetches(pinned+"https://extra.test/pinned", "hello from extra.test")
	b.fetches("https://other.test/", "Could not resolve host")
}
