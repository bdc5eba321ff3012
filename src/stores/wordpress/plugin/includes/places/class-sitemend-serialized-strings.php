<?php
/**
 * Finds the strings in a value that PHP has serialized, and where each is written.
 *
 * @package sitemend
 */

/**
 * Reads the format itself, so that no stored object is ever made.
 */
final class Sitemend_Serialized_Strings {
	private const MAX_DEPTH = 64;

	/**
	 * Lists each string as its keys, its text, its offset and its length. A damaged value has none.
	 *
	 * @param string $value The stored value.
	 */
	public static function find( string $value ): array {
		$found = array();
		$end   = self::read( $value, 0, array(), $found );
		return strlen( $value ) === $end ? $found : array();
	}

	/**
	 * Writes a string with its length.
	 *
	 * @param string $text The string.
	 */
	public static function encode( string $text ): string {
		return 's:' . strlen( $text ) . ":\"$text\";";
	}

	/**
	 * Reads one value, and returns where it ends, or null if it is damaged.
	 *
	 * @param string $value The stored value.
	 * @param int    $at    Where to read.
	 * @param array  $keys  The keys that lead there.
	 * @param array  $found Gets the strings.
	 */
	private static function read( string $value, int $at, array $keys, array &$found ): ?int {
		if ( preg_match( '/\G(?:N|[bidrR]:[^;]{1,40});/', $value, $head, 0, $at ) ) {
			return $at + strlen( $head[0] );
		}
		if ( preg_match( '/\G([sE]):(\d{1,10}):"/', $value, $head, 0, $at ) ) {
			$start = $at + strlen( $head[0] );
			$end   = $start + (int) $head[2] + 2;
			if ( '";' !== substr( $value, $end - 2, 2 ) ) {
				return null;
			}
			if ( 's' === $head[1] ) {
				$found[] = array( $keys, (string) substr( $value, $start, (int) $head[2] ), $at, $end - $at );
			}
			return $end;
		}
		if ( count( $keys ) > self::MAX_DEPTH || ! preg_match( '/\G(a|[OC]:\d+:"[^"]*"):(\d{1,10}):\{/', $value, $head, 0, $at ) ) {
			return null;
		}
		// Only its own class can read what a `C` object holds. Its number is a length.
		$is_opaque = 'C' === $head[1][0];
		$at       += strlen( $head[0] ) + ( $is_opaque ? (int) $head[2] : 0 );
		for ( $left = $is_opaque ? 0 : (int) $head[2]; $left > 0 && null !== $at; $left-- ) {
			$name = array();
			$next = self::read( $value, $at, $keys, $name );
			if ( null === $next || false === strpos( 'is', $value[ $at ] ) ) {
				return null;
			}
			$key = $name[0][1] ?? substr( $value, $at + 2, $next - $at - 3 );
			$at  = self::read( $value, $next, array_merge( $keys, array( $key ) ), $found );
		}
		return null !== $at && '}' === substr( $value, $at, 1 ) ? $at + 1 : null;
	}
}
