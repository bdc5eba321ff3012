<?php
/**
 * Finds the strings in a JSON text, and where each is written.
 *
 * @package sitemend
 */

/**
 * The strings of a JSON text. They are edited where they stand, so that every other byte stays.
 */
final class Sitemend_Json_Strings {
	/** The ways to escape a string: PHP's own, JavaScript's, and the others that plugins choose. */
	private const STYLES = array(
		0,
		JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_LINE_TERMINATORS,
		JSON_UNESCAPED_SLASHES,
		JSON_UNESCAPED_UNICODE,
		JSON_HEX_TAG | JSON_HEX_AMP | JSON_HEX_APOS | JSON_HEX_QUOT,
	);

	/**
	 * Lists each string as its keys, its text, its offset and its length. Returns null if the text is not JSON.
	 *
	 * The keys start at the nearest object with an `id`, so they still hold when that is moved.
	 *
	 * @param string $json The stored value.
	 */
	public static function find( string $json ): ?array {
		if ( ! preg_match( '/^\s*[\[{"]/', $json ) || null === json_decode( $json, true, 512 ) ) {
			return null;
		}
		preg_match_all( '/"(?:[^"\\\\]++|\\\\.)*+"|[{}\[\],]/s', $json, $tokens, PREG_OFFSET_CAPTURE );
		$open  = new stdClass();
		$found = array();

		list( $open->key, $open->outer, $open->name, $open->id ) = array( '', null, null, null );
		foreach ( $tokens[0] as list( $token, $offset ) ) {
			if ( '{' === $token || '[' === $token ) {
				$open = (object) array(
					'key'   => '[' === $token ? 0 : null,
					'outer' => $open,
					'name'  => $open->key,
					'id'    => null,
				);
			} elseif ( '}' === $token || ']' === $token ) {
				$open = $open->outer;
			} elseif ( ',' === $token ) {
				$open->key = is_int( $open->key ) ? $open->key + 1 : null;
			} elseif ( null === $open->key ) {
				$open->key = json_decode( $token );
			} else {
				$text = json_decode( $token );
				// An object's own `id` names it only within a list. Elsewhere it is a reference, as in an image's.
				if ( 'id' === $open->key && is_int( $open->name ) ) {
					$open->id = $text;
				}
				$found[] = array( $open, $open->key, $text, $offset, strlen( $token ) );
			}
		}
		return array_map( static fn( array $one ) => array( self::keys( $one[0], $one[1] ), $one[2], $one[3], $one[4] ), $found );
	}

	/**
	 * Returns the number of the style in which a string is escaped.
	 *
	 * @param string $text    The string.
	 * @param string $written The same, as the JSON has it.
	 */
	public static function style_of( string $text, string $written ): int {
		foreach ( array_keys( self::STYLES ) as $style ) {
			if ( self::encode( $text, $style ) === $written ) {
				return $style;
			}
		}
		return 0;
	}

	/**
	 * Writes a string as JSON.
	 *
	 * @param string $text  The string, in UTF-8.
	 * @param int    $style What `style_of` returned.
	 */
	public static function encode( string $text, int $style ): string {
		return json_encode( $text, self::STYLES[ $style ] ?? 0 );
	}

	/**
	 * Lists the keys that lead to a value.
	 *
	 * @param stdClass   $holder The object or list that holds it.
	 * @param int|string $key    Its key there.
	 */
	private static function keys( stdClass $holder, $key ): array {
		$keys = array();
		while ( $holder->outer ) {
			array_unshift( $keys, $key );
			if ( null !== $holder->id ) {
				return array_merge( array( $holder->id ), $keys );
			}
			list( $key, $holder ) = array( $holder->name, $holder->outer );
		}
		return $keys;
	}
}
