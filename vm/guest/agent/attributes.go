package agent

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// attributeNames returns the extended attributes of a file whose names begin with a prefix.
func attributeNames(name, prefix string) (names []string) {
	// Most files have none, and asking for the size spares them a buffer.
	size, err := unix.Listxattr(name, nil)
	if err != nil || size == 0 {
		return nil
	}
	const maxListBytes = 64 << 10 // the kernel's
	list := make([]byte, maxListBytes)
	size, err = unix.Listxattr(name, list)
	if err != nil {
		return nil
	}
	for attribute := range strings.SplitSeq(string(list[:size]), "\x00") {
		if attribute != "" && strings.HasPrefix(attribute, prefix) {
			names = append(names, attribute)
		}
	}
	return names
}

// copyAttributes gives a draft the ACL and the other extended attributes of the file that it replaces, if there is one.
// An attribute that cannot be copied is no reason to refuse the content.
func copyAttributes(name string, draft *os.File) {
	const maxValueBytes = 64 << 10 // the kernel's
	value := make([]byte, maxValueBytes)
	for _, attribute := range attributeNames(name, "") {
		if size, err := unix.Getxattr(name, attribute, value); err == nil {
			_ = unix.Fsetxattr(int(draft.Fd()), attribute, value[:size], 0)
		}
	}
}

// readAttributes returns as many of a file's attributes in a namespace as an entry can hold.
func readAttributes(name, namespace string) map[string]string {
	if namespace == "" {
		return nil
	}
	attributes := map[string]string{}
	room := wire.MaxAttributeBytes
	for _, attribute := range attributeNames(name, namespace) {
		value := make([]byte, wire.MaxAttributeBytes)
		size, err := unix.Getxattr(name, attribute, value)
		if err == nil && len(attribute)+size <= room {
			room -= len(attribute) + size
			attributes[strings.TrimPrefix(attribute, namespace)] = string(value[:size])
		}
	}
	return attributes
}

// replaceAttributes makes these the only attributes that a file has in a namespace, if one is given.
func replaceAttributes(file *os.File, namespace string, attributes map[string]string) error {
	if namespace == "" {
		return nil
	}
	for _, attribute := range attributeNames(file.Name(), namespace) {
		if err := unix.Fremovexattr(int(file.Fd()), attribute); err != nil {
			return err
		}
	}
	for key, value := range attributes {
		err := unix.Fsetxattr(int(file.Fd()), namespace+key, []byte(value), 0)
		if errors.Is(err, unix.EOPNOTSUPP) {
			return core.Errorf(core.BadRequest, "that file system keeps no metadata; write the file elsewhere, or without any")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
