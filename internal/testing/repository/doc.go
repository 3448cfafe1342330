// Package repository holds the tests of the whole repository: its docs, its imports, and what
// earlier releases stored. They run in the repository's root folder.
package repository
