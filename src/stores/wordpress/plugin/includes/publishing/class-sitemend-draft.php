<?php
/**
 * A post as it would be after a save.
 *
 * @package sitemend
 */

/**
 * A stored post with the changes that are about to be made to it.
 */
final class Sitemend_Draft {
	/** The columns that are checked, by the name that the daemon and the editor know them by. */
	const COLUMNS = array(
		'title'   => 'post_title',
		'content' => 'post_content',
		'excerpt' => 'post_excerpt',
	);

	/** The date in UTC of a draft that will be dated when it is published. */
	const NO_DATE = '0000-00-00 00:00:00';

	/**
	 * The post as it is now, or null for a new one.
	 *
	 * @var WP_Post|null
	 */
	public ?WP_Post $stored;

	/**
	 * The post with the changes. It is stored nowhere.
	 *
	 * @var WP_Post
	 */
	public WP_Post $post;

	/**
	 * The footnotes after the save, as the JSON that WordPress keeps.
	 *
	 * @var string
	 */
	private string $footnotes;

	/**
	 * Puts the changes on the post.
	 *
	 * @param WP_Post|null $stored    The post as it is now, if it exists.
	 * @param array        $changes   New values by column, without slashes.
	 * @param mixed        $footnotes The new footnotes' JSON, if they change.
	 */
	public function __construct( ?WP_Post $stored, array $changes, $footnotes = null ) {
		// WordPress gives no address to a post whose number is 0.
		$columns = $stored ? get_object_vars( $stored ) : array(
			'ID'          => -1,
			'post_author' => get_current_user_id(),
			'post_status' => 'draft',
		);
		if ( ! $stored || self::NO_DATE === $stored->post_date_gmt ) {
			$columns['post_date'] = current_time( 'mysql' );
		}
		$this->stored    = $stored;
		$this->post      = new WP_Post( (object) ( array( 'filter' => 'raw' ) + array_filter( $changes, 'is_scalar' ) + $columns ) );
		$this->footnotes = is_string( $footnotes ) ? $footnotes : $this->stored_footnotes();
	}

	/**
	 * Whether posts of this type have pages of their own, whose text an author writes.
	 *
	 * @param string $type A post type.
	 */
	public static function is_checked_type( string $type ): bool {
		return 'attachment' !== $type && is_post_type_viewable( $type );
	}

	/**
	 * Whether the save shows the post to readers, now or at its date.
	 */
	public function is_for_readers(): bool {
		return in_array( $this->post->post_status, array( 'publish', 'future' ), true ) && self::is_checked_type( $this->post->post_type );
	}

	/**
	 * Returns the texts to check, by field.
	 *
	 * @return array<string, string>
	 */
	public function fields(): array {
		return self::fields_of( $this->post, $this->footnotes );
	}

	/**
	 * Returns the texts that have been let through already: those of a published post, or of one that stays scheduled.
	 *
	 * @return array<string, string>
	 */
	public function published_fields(): array {
		$status          = $this->stored ? $this->stored->post_status : '';
		$stays_scheduled = 'future' === $status && $this->post->post_date > current_time( 'mysql' );
		return 'publish' === $status || $stays_scheduled ? self::fields_of( $this->stored, $this->stored_footnotes() ) : array();
	}

	/**
	 * Returns the address that the post will have, against which its relative links resolve.
	 */
	public function address(): string {
		$published              = clone $this->post;
		$published->post_status = 'publish';
		$published->post_name   = sanitize_title( $published->post_name ?: $published->post_title, 'untitled' );
		try {
			return get_permalink( $published ) ?: home_url( '/' );
		} catch ( Throwable $error ) {
			// Another plugin's filter may count on a post that is stored.
			return home_url( "/$published->post_name/" );
		}
	}

	/**
	 * Returns the stored footnotes' JSON, or an empty string.
	 */
	private function stored_footnotes(): string {
		$footnotes = $this->stored ? get_post_meta( $this->stored->ID, 'footnotes', true ) : '';
		return is_string( $footnotes ) ? $footnotes : '';
	}

	/**
	 * Returns a post's texts by field.
	 *
	 * @param WP_Post $post      The post.
	 * @param string  $footnotes Its footnotes' JSON.
	 * @return array<string, string>
	 */
	private static function fields_of( WP_Post $post, string $footnotes ): array {
		$notes = array_filter( array_column( (array) json_decode( $footnotes, true ), 'content' ), 'is_string' );
		return array_map( static fn( string $column ) => (string) $post->$column, self::COLUMNS )
			+ array( 'footnotes' => implode( '', array_map( static fn( string $note ) => "<p>$note</p>", $notes ) ) );
	}
}
