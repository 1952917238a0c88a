"""Entries, trees and notes, as people read them. Nothing here talks to the daemon."""
