package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"reflect"

	"gorm.io/gorm/schema"

	"emberbox/core"
)

func init() { schema.RegisterSerializer("network", networkSerializer{}) }

// networkSerializer keeps a core.Network in a column as a core.StoredNetwork.
type networkSerializer struct{}

func (networkSerializer) Scan(ctx context.Context, field *schema.Field, row reflect.Value, column any) error {
	var stored core.StoredNetwork
	var text sql.NullString
	if err := text.Scan(column); err != nil {
		return err
	}
	if text.String != "" {
		if err := json.Unmarshal([]byte(text.String), &stored); err != nil {
			return err
		}
	}
	field.ReflectValueOf(ctx, row).Set(reflect.ValueOf(core.Network(stored)))
	return nil
}

func (networkSerializer) Value(_ context.Context, _ *schema.Field, _ reflect.Value, network any) (any, error) {
	text, err := json.Marshal(core.StoredNetwork(network.(core.Network)))
	return string(text), err
}
