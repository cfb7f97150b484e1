package web

import (
	"strings"

	"emberbox/accounts"
	"emberbox/web/view"
)

func (d *dashboard) home(r *request) error {
	memberships, err := d.Accounts.Memberships(r.ctx, d.session(r.raw))
	if err != nil {
		return r.goTo("/login", nil)
	}
	return r.goTo(view.TeamHome(memberships[0].Team), nil)
}

func (d *dashboard) loginPage(r *request) error { return r.render(view.Login(r.Page), nil) }

func (d *dashboard) typedLogin(r *request) accounts.Login {
	return accounts.Login{Email: r.text("email"), Password: r.exact("password"), Name: r.text("name"), From: d.clientAddress(r.raw), Local: isLocal(r.raw)}
}

func (d *dashboard) login(r *request) error {
	session, err := d.Accounts.SignIn(r.ctx, d.typedLogin(r))
	if err != nil {
		return err
	}
	d.keepSession(r, session)
	// A link must not lead from here to another site.
	if next := r.text("next"); strings.HasPrefix(next, view.Root) && !strings.ContainsAny(next, "\r\n") {
		return r.goTo(next, nil)
	}
	return r.goTo("/", nil)
}

func (d *dashboard) logout(r *request) error {
	d.keepSession(r, "")
	return r.goTo("/login", d.Accounts.SignOut(r.ctx, d.session(r.raw)))
}

func (d *dashboard) joinPage(r *request) error {
	invitation, err := d.Accounts.Invitation(r.ctx, r.text("token"))
	// Somebody who is signed in is spared typing their address.
	email := invitation.Email
	if memberships, _ := d.Accounts.Memberships(r.ctx, d.session(r.raw)); len(memberships) > 0 && email == "" {
		email = memberships[0].User.Email
	}
	return r.render(view.Join(r.Page, invitation, email), err)
}

func (d *dashboard) join(r *request) error {
	invitation, session, err := d.Accounts.Join(r.ctx, r.text("token"), d.typedLogin(r))
	if err != nil {
		return err
	}
	d.keepSession(r, session)
	return r.goTo(view.TeamHome(invitation.Team), nil)
}

func accountPage(r *request) error { return r.render(view.Account(r.Page), nil) }

func (d *dashboard) rename(r *request) error {
	return r.done(d.Accounts.Rename(r.ctx, r.Member().User, r.text("name")), "Saved.")
}

func (d *dashboard) changePassword(r *request) error {
	login := d.typedLogin(r)
	login.Email = r.Member().User.Email
	session, err := d.Accounts.ChangePassword(r.ctx, login, r.exact("new_password"))
	if err == nil {
		d.keepSession(r, session)
	}
	return r.done(err, "Password changed. Your other sessions have ended.")
}
