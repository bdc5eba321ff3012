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
	 * Lists each string as its keys, its text, its offset and its length. Returns null if the text is no JSON list or
	 * object. A plain text in quotes would pass for a JSON string, and must not get its escapes.
	 *
	 * The keys start at the nearest object with an `id`, so they still hold when that is moved.
	 *
	 * @param string $json The stored value.
	 */
	public static function find( string $json ): ?array {
		if ( ! preg_match( '/^\s*[\[{]/', $json ) || null === json_decode( $json, true, 512 ) ) {
			return null;
		}
		$open  = new stdClass();
		$found = array();

		list( $open->key, $open->outer, $open->name, $open->id ) = array( '', null, null, null );
		foreach ( self::tokens( $json ) as $offset => $token ) {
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
		foreach ( array_keys( $found ) as $index ) {
			list( $holder, $key, $text, $offset, $length ) = $found[ $index ];

			$found[ $index ] = array( self::keys( $holder, $key ), $text, $offset, $length );
		}
		return $found;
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
	 * Yields each string, bracket and comma by its offset. A list of them would take fifty times the text's memory.
	 *
	 * @param string $json Valid JSON.
	 */
	private static function tokens( string $json ): Generator {
		$marks = '"{}[],';
		for ( $at = strcspn( $json, $marks ); $at < strlen( $json ); $at = $end + strcspn( $json, $marks, $end ) ) {
			$end = $at + 1;
			if ( '"' === $json[ $at ] ) {
				$end += strcspn( $json, '"\\', $end );
				while ( '\\' === $json[ $end ] ) {
					$end += 2 + strcspn( $json, '"\\', $end + 2 );
				}
				++$end;
			}
			yield $at => substr( $json, $at, $end - $at );
		}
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
