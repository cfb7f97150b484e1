package sandbox

import (
	"context"
	"io"

	"emberbox/core"
	"emberbox/secrets"
	"emberbox/secrets/dotenv"
)

// ImportSecrets adds the well-known keys of a .env file. A secret that exists gets the file's value only with replace.
func (s *Service) ImportSecrets(ctx context.Context, actor core.Actor, file io.Reader, replace bool) (result core.SecretImport, err error) {
	if err := actor.Require(core.Admin); err != nil {
		return result, err
	}
	specs, notes, err := dotenv.Read(file)
	if err != nil {
		return result, err
	}
	result.Notes = notes
	for _, spec := range specs {
		switch err := s.importSecret(ctx, actor, spec, replace, &result); core.CodeOf(err) {
		case "":
		case core.NodeUnavailable:
			result.Notes = append(result.Notes, "Note: "+err.Error()+".")
		case core.Internal:
			return result, err
		default:
			result.Notes = append(result.Notes, "Left out "+err.Error()+".")
		}
	}
	return result, nil
}

func (s *Service) importSecret(ctx context.Context, actor core.Actor, spec core.SecretSpec, replace bool, result *core.SecretImport) error {
	_, err := s.findSecret(ctx, actor, spec.Name)
	switch {
	case err == nil && !replace:
		result.Kept = append(result.Kept, spec.Name)
	case err == nil:
		_, err = s.RotateSecret(ctx, actor, spec.Name, spec.SecretValue)
		// The change is saved even if a node has not confirmed it.
		if err == nil || core.CodeOf(err) == core.NodeUnavailable {
			result.Replaced = append(result.Replaced, spec.Name)
		}
	case !core.IsNotFound(err):
	case secrets.ProviderOf(spec.Name) == "":
		err = core.Errorf(core.BadRequest, "%s: its provider is not known. If it is a key, add it with its hosts", spec.Name)
	default:
		_, err = s.CreateSecret(ctx, actor, spec)
		if err == nil {
			result.Added = append(result.Added, spec.Name)
		}
	}
	return err
}
