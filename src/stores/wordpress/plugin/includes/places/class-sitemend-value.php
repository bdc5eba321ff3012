<?php
/**
 * A stored value as the strings that it holds.
 *
 * @package sitemend
 */

/**
 * A plain, JSON or serialized value. Each of its strings has a path, such as `link/url`.
 */
final class Sitemend_Value {
	/**
	 * The text of each string, by its path.
	 *
	 * @var array<string, string>
	 */
	public array $texts = array();

	/**
	 * The offset and length of each string, by its path.
	 *
	 * @var array<string, int[]>
	 */
	private array $spans = array();

	/**
	 * The value as it is stored.
	 *
	 * @var string
	 */
	private string $raw;

	/**
	 * One of `plain`, `json` and `serialized`.
	 *
	 * @var string
	 */
	private string $format = 'plain';

	/**
	 * Reads a value.
	 *
	 * @param string $raw           The value as it is stored.
	 * @param bool   $may_be_packed Whether it may be JSON or serialized.
	 */
	public function __construct( string $raw, bool $may_be_packed ) {
		$this->raw = $raw;
		$strings   = null;
		if ( $may_be_packed ) {
			$is_serialized = is_serialized( $raw );
			$strings       = $is_serialized ? Sitemend_Serialized_Strings::find( $raw ) : Sitemend_Json_Strings::find( $raw );
			$this->format  = null === $strings ? 'plain' : ( $is_serialized ? 'serialized' : 'json' );
		}
		foreach ( $strings ?? array( array( array(), $raw, 0, strlen( $raw ) ) ) as list( $keys, $text, $offset, $length ) ) {
			// A value that is packed twice has lengths and escapes of its own, which an edit would break.
			if ( $may_be_packed && self::is_packed( $text ) ) {
				continue;
			}
			$path = '/' . implode( '/', array_map( 'rawurlencode', $keys ) );
			while ( isset( $this->spans[ $path ] ) ) {
				$path = "/+$path";
			}
			$this->texts[ $path ] = $text;
			$this->spans[ $path ] = array( $offset, $length );
		}
	}

	/**
	 * Whether a text would be read as a structure. WordPress makes objects of one that looks serialized.
	 *
	 * @param string $text The text.
	 */
	public static function is_packed( string $text ): bool {
		return is_serialized( $text, false ) || is_array( json_decode( $text, true ) );
	}

	/**
	 * Returns how a JSON string is escaped. A repair may remove the only sign of that, and its undo must still know.
	 *
	 * @param string $path The string's path.
	 */
	public function style_of( string $path ): int {
		if ( 'json' !== $this->format ) {
			return 0;
		}
		return Sitemend_Json_Strings::style_of( $this->texts[ $path ], substr( $this->raw, ...$this->spans[ $path ] ) );
	}

	/**
	 * Returns the stored value with one string changed.
	 *
	 * @param string $path  The string's path.
	 * @param string $text  Its new text, in UTF-8.
	 * @param int    $style What `style_of` returned when the string was found.
	 */
	public function with( string $path, string $text, int $style ): string {
		if ( 'json' === $this->format ) {
			$text = Sitemend_Json_Strings::encode( $text, $style );
		} elseif ( 'serialized' === $this->format ) {
			$text = Sitemend_Serialized_Strings::encode( $text );
		}
		return substr_replace( $this->raw, $text, ...$this->spans[ $path ] );
	}
}
