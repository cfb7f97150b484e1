package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"emberbox/testenv"
)

// desk is a user's machine that has run emberbox ssh-config. As for an editor, none of Emberbox's variables is set there.
type desk struct {
	t    testing.TB
	home string
}

// newDesk saves a key. Its home has characters that ssh and the shell would expand.
func (s *server) newDesk(t testing.TB, key string) desk {
	d := desk{t, filepath.Join(t.TempDir(), "Ada's 100% home")}
	must(t, os.Mkdir(d.home, 0o700))
	d.sh(fmt.Sprintf("EMBERBOX_URL=%s EMBERBOX_API_KEY=%s emberbox ssh-config", s.url, key))
	return d
}

// ownConfig is needed because OpenSSH looks for its config in the account's home, and not in $HOME.
const ownConfig = `ssh() { command ssh -F "$HOME/.ssh/config" "$@"; }
scp() { command scp -F "$HOME/.ssh/config" "$@"; }
sftp() { command sftp -F "$HOME/.ssh/config" "$@"; }
export RSYNC_RSH="ssh -F .ssh/config"
`

func (d desk) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = d.home
	cmd.Env = []string{"HOME=" + d.home, "PATH=" + filepath.Dir(testenv.Program()) + ":" + os.Getenv("PATH")}
	cmd.WaitDelay = testenv.Patience()
	return cmd
}

func (d desk) ssh(args ...string) *exec.Cmd {
	return d.command(d.t.Context(), "ssh", append([]string{"-F", ".ssh/config"}, args...)...)
}

// sh runs a script that must succeed, and returns all that it printed.
func (d desk) sh(script string) string {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), 5*testenv.Patience())
	defer cancel()
	output, err := d.command(ctx, "sh", "-ec", ownConfig+script).CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (d desk) expect(script, want string) {
	d.t.Helper()
	if got := d.sh(script); got != want {
		d.t.Errorf("%s:\ngot  %q\nwant %q", script, got, want)
	}
}

func (d desk) prints(script, want string) {
	d.t.Helper()
	if got := d.sh(script); !strings.Contains(got, want) {
		d.t.Errorf("%s printed %q, want %q in it", script, got, want)
	}
}

// unusedLoopback returns an address that ssh can listen on.
func unusedLoopback(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startLikeVSCode is what VS Code's remote mode does. It sends bash a script that starts a server in the background,
// reads the server's port from what the script prints, and keeps the script running.
const startLikeVSCode = `echo "4f2a: running"
mkdir -p ~/.vscode-server && cd ~/.vscode-server && echo "editor at $(uname -m)" >version
python3 -u -m http.server --bind 127.0.0.1 0 &>log </dev/null &
until port=$(grep -oP 'port \K\d+' log); do sleep 0.1; done
printf '4f2a: start\nlisteningOn==%s==\n4f2a: end\n' "$port"
`

func TestSSHFromAPausedSandboxToARevokedKey(t *testing.T) {
	s := alongside(t)
	owner := s.client(t)
	b := owner.create(object{"name": "Desk-Work", "env_vars": object{"OF_THE_SANDBOX": "here"}})
	_, key := owner.newKey(object{"role": "member"})
	d := s.newDesk(t, key.Key)

	dir := b.sh("pwd")
	b.pause()
	d.expect(`echo in | ssh desk-work.emberbox 'cat; echo $OF_THE_SANDBOX $PWD; exit 42' || echo $?`, "in\nhere "+dir+"\n42")
	d.expect(`export EMBERBOX_URL=`+s.url+` EMBERBOX_API_KEY=`+key.Key+`
		emberbox ssh user@desk-work -tt 'test -t 0 && id -un; exit 7' 2>/dev/null </dev/null || echo $?`, "user\r\n7")
	d.sh(`head -c 3000000 /dev/urandom >large; echo 'echo ran' >small; chmod 755 small
		scp large small desk-work.emberbox:/workspace; mkdir back; scp 'desk-work.emberbox:/workspace/*' back
		cmp large back/large; test "$(back/small)" = ran`)

	socks := unusedLoopback(t)
	cmd := d.ssh("-T", "-D", socks, "-o", "ConnectTimeout=60", b.ID+".emberbox", "bash")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	editor := startWatcher(t, cmd)
	_, err = io.WriteString(stdin, startLikeVSCode)
	must(t, err)
	editor.says("4f2a: end")
	port := strings.Split(editor.stdout.String(), "==")[1]
	d.expect("curl -sS --socks5-hostname "+socks+" http://127.0.0.1:"+port+"/version", "editor at x86_64")
	d.prints("curl -isS -A Mozilla/5.0 -H 'Sec-Fetch-Dest: document' --socks5-hostname "+socks+" http://127.0.0.1:"+port,
		"Location: http://sandbox-"+b.ID[:8]+".localhost:"+port)

	owner.Call("DELETE", "/teams/current/keys/"+key.ID, nil).Is(204)
	editor.ends(255, "")
	d.prints("ssh desk-work.emberbox true || true", "run emberbox ssh-config")
}
