package checkout

import (
	"path/filepath"
	"testing"
)

func TestAHooksVariablesDoNotChooseTheRepository(t *testing.T) {
	named, other := newPlace(t, firstCommit), newPlace(t, firstCommit+"echo two >a; git commit -qam two")
	t.Setenv("GIT_DIR", filepath.Join(other.dir, ".git"))
	t.Setenv("GIT_WORK_TREE", other.dir)
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other.dir, ".git/index"))
	local := named.local()
	subject, err := local.git(t.Context(), "log", "-1", "--format=%s")
	if local.Root != named.dir || subject != "one" {
		t.Errorf("the checkout is %s, at the commit %q: %v", local.Root, subject, err)
	}
}
